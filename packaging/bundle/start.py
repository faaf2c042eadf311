"""Start the server for Claude Desktop. The arguments are the folders that the user chose."""

import os
import sys

from rlm_core.cli import main

# The host passes a field that was never filled in as its placeholder.
UNFILLED = "${user_config."


def configure(arguments: list[str]) -> None:
    """Turn the extension's form into settings."""
    for name, value in list(os.environ.items()):
        if name.startswith("RLM_"):
            os.environ[name] = "" if value.startswith(UNFILLED) else value.strip()
    folders = [folder for folder in arguments if folder and not folder.startswith(UNFILLED)]
    if not folders:
        sys.exit("rlm: Choose at least one folder in the extension's settings.")
    for folder in folders:
        if os.pathsep in folder:  # It would be read as two other folders.
            sys.exit(f"rlm: {folder} has '{os.pathsep}' in its name. Rename it, or choose another.")
    os.environ["RLM_PROJECT_DIR"] = folders[0]
    os.environ["RLM_ALLOWED_DIRS"] = os.pathsep.join(folders)


if __name__ == "__main__":
    configure(sys.argv[1:])
    sys.exit(main(["serve", "--replies", "text"]))
