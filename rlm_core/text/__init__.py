"""Text and positions in it. Nothing here knows of the store, of models or of plugins."""
