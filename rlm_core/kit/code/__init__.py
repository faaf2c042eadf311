"""Reading source code: its grammars, definitions and names, and a map of a repository."""
