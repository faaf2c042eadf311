"""Reading a computer's hardware and installed programs. Nothing here changes them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rlm_core import SetupError, System

LARGE_MODEL, SMALL_MODEL = "gemma3:12b", "gemma3:4b"
# A client started from the Dock has neither Homebrew on its PATH.
ARM_HOMEBREW, INTEL_HOMEBREW = Path("/opt/homebrew"), Path("/usr/local")
APPLICATIONS = Path("/Applications")

# Linux reports what the firmware, the graphics and the kernel leave of 16 GB.
_LARGE_MODEL_MEMORY = 14.5 * 2**30
_OLDEST_MACOS = 14
_LINUX = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


class HostInfo:
    """The facts about a system that decide how Ollama is installed, and which model fits."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.is_macos = system.platform == "darwin"
        self.memory_gb = round(system.memory / 2**30, 1)
        self.fits_large_model = system.memory >= _LARGE_MODEL_MEMORY
        self.suggested_model = LARGE_MODEL if self.fits_large_model else SMALL_MODEL
        # It holds a direct installation, the log and the lock.
        self.folder = system.home / ".local/share/rlm-ollama"
        self.release = self.folder / "release"  # The unpacked archive, which is whole or absent.

    @cached_property
    def under_rosetta(self) -> bool:
        """Whether this is Intel's Python on Apple Silicon, which takes the Mac for an Intel one."""
        if self.is_macos and self.system.machine != "arm64":
            with suppress(SetupError):  # An Intel Mac has no such name.
                sysctl = self.system.which("sysctl") or "/usr/sbin/sysctl"
                return self.system.run(sysctl, "-n", "hw.optional.arm64").strip() == "1"
        return False

    @property
    def is_apple_silicon(self) -> bool:
        """Whether the hardware is, whatever this process runs as."""
        return self.is_macos and (self.system.machine == "arm64" or self.under_rosetta)

    def native_command(self, *words: str | Path) -> list[str | Path]:
        """A command that does not inherit Rosetta, where Homebrew refuses and Ollama has no GPU."""
        arch = self.system.which("arch") or "/usr/bin/arch"
        return [arch, "-arm64", "-x86_64", *words] if self.under_rosetta else list(words)

    @property
    def unsupported_reason(self) -> str | None:
        """Why Ollama cannot be installed on it, and what to do instead."""
        system, then = self.system, "then run `rlm setup ollama` for a model"
        if system.platform == "win32":
            return (
                "On Windows, rlm neither installs nor starts Ollama. Install it from "
                f"ollama.com/download, open it, and {then}."
            )
        if self.is_macos:
            major = system.release.partition(".")[0]
            # A Python that was built before macOS 11 is told 10.16 by every later one.
            if major.isdigit() and int(major) < _OLDEST_MACOS and system.release != "10.16":
                return (
                    f"Ollama needs macOS {_OLDEST_MACOS} or later, and this is {system.release}. "
                    "Update macOS, or use another provider."
                )
        elif system.platform != "linux" or system.machine not in _LINUX:
            return (
                f"Ollama has no download for {system.platform} on {system.machine}. Install and "
                f"start it in another way, {then}."
            )
        return None

    @property
    def archives(self) -> list[str]:
        """The files of a release that would do, the best first."""
        if self.is_macos:
            return ["ollama-darwin.tgz"]
        return [f"ollama-linux-{_LINUX[self.system.machine]}.{end}" for end in ("tar.zst", "tgz")]

    @cached_property
    def brew(self) -> Path | None:
        """Homebrew on a Mac. Intel's does not count on Apple Silicon: its Ollama has no GPU."""
        if not self.is_macos:
            return None
        arm, intel = ARM_HOMEBREW / "bin/brew", INTEL_HOMEBREW / "bin/brew"
        found = [self.system.which("brew"), arm, intel]
        return _first_program(b for b in found if not (self.is_apple_silicon and b == intel))

    @property
    def brew_program(self) -> Path | None:
        """The program of Homebrew's formula, if that is installed."""
        return self.brew and _first_program([self.brew.parent.parent / "opt/ollama/bin/ollama"])

    @property
    def program(self) -> Path | None:
        """The `ollama` that is installed now, by whatever means."""
        found = [self.system.which("ollama"), self.brew_program, program_in(self.release)]
        if self.is_macos:
            folders = APPLICATIONS, self.system.home / "Applications"
            found += [folder / "Ollama.app/Contents/Resources/ollama" for folder in folders]
        return _first_program(found)


def program_in(release: Path) -> Path | None:
    """The program in an unpacked archive. That of macOS is flat."""
    return _first_program([release / "bin/ollama", release / "ollama"])


def _first_program(paths: Iterable[Path | None]) -> Path | None:
    return next((p for p in paths if p and os.access(p, os.X_OK) and p.is_file()), None)
