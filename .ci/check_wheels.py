"""Check that every package installs from wheels alone, on each system and Python that it allows.

It also says when the next Python has wheels, so that `requires-python` can be raised.
"""

import os
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
SYSTEMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
]
MACOS = {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
# docs/security.md states these. onnxruntime has dropped Intel Macs.
KNOWN_GAPS = {
    (f"rlm-plugin-{name}", "3.14", "x86_64-apple-darwin") for name in ("ocr", "embeddings")
}


def project(file):
    return tomllib.loads(file.read_text("utf-8"))["project"]


def unresolved(requirements, python, system):
    """Why some requirements have no wheels, or nothing."""
    words = f"-m uv pip compile - -q --system-certs --only-binary :all: --python-version {python}"
    command = [
        sys.executable,
        *words.split(),
        "--python-platform",
        system,
        "--python",
        sys.executable,
    ]
    assert not any(line.lower().startswith("rlm") for line in requirements), "Not ours on PyPI."
    done = subprocess.run(
        command,
        input="\n".join(requirements),
        env=os.environ | MACOS,
        capture_output=True,
        text=True,
        check=False,
    )
    return " ".join(done.stderr.split())[:400] if done.returncode else ""


def main():
    root = project(ROOT / "pyproject.toml")
    files = [*ROOT.glob("plugins/*/pyproject.toml"), *ROOT.glob("rlm_plugin_*/pyproject.toml")]
    packages = [root, *map(project, files)]
    allowed = SpecifierSet(root["requires-python"])
    pythons = [f"3.{minor}" for minor in range(99) if f"3.{minor}" in allowed]
    failures = []
    for python, system in product(pythons, SYSTEMS):
        # The plugins run beside the root package and each other, so all must resolve together.
        own = [each for each in packages if (each["name"], python, system) not in KNOWN_GAPS]
        if reason := unresolved({line for p in own for line in p["dependencies"]}, python, system):
            failures.append(f"Python {python} on {system}: {reason}")
    following = f"3.{int(pythons[-1][2:]) + 1}"
    if not any(unresolved(root["dependencies"], following, system) for system in SYSTEMS):
        sys.stdout.write(f"Python {following} now has wheels on every system.\n")
    sys.exit("\n".join(failures) or None)


main()
