"""The program inside a CPython worker. It imports only itself and the standard library."""
