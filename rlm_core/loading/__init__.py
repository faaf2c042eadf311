"""From paths, standard input or a string to a draft in the store."""
