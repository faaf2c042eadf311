"""A library for plugin authors. The core never imports it; its public names come from `rlm_core`."""
