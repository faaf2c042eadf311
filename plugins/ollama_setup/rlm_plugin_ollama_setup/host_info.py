"""What a machine has and what suits it. Nothing here changes it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rlm_core import SetupError, System

LARGE, SMALL = "gemma3:12b", "gemma3:4b"
# A client started from the Dock has neither Homebrew on its PATH.
ARM_HOMEBREW, INTEL_HOMEBREW = Path("/opt/homebrew"), Path("/usr/local")
APPLICATIONS = Path("/Applications")

# Linux reports what the firmware, the graphics and the kernel leave of 16 GB.
_ROOMY = 14.5 * 2**30
_OLDEST_MACOS = 14
_LINUX = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


@dataclass(frozen=True)
class Machine:
    """A system, as far as Ollama cares."""

    system: System

    @property
    def is_macos(self) -> bool:
        """Whether it is a Mac."""
        return self.system.platform == "darwin"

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

    def natively(self, *words: str | Path) -> list[str | Path]:
        """A command that does not inherit Rosetta, where Homebrew refuses and Ollama has no GPU."""
        arch = self.system.which("arch") or "/usr/bin/arch"
        return [arch, "-arm64", "-x86_64", *words] if self.under_rosetta else list(words)

    @property
    def gigabytes(self) -> float:
        """Its memory."""
        return round(self.system.memory / 2**30, 1)

    @property
    def is_roomy(self) -> bool:
        """Whether it was sold with 16 GB of memory or more."""
        return self.system.memory >= _ROOMY

    @property
    def suggestion(self) -> str:
        """The model that fits its memory."""
        return LARGE if self.is_roomy else SMALL

    @property
    def obstacle(self) -> str | None:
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
    def brewed(self) -> Path | None:
        """The program of Homebrew's formula, if that is installed."""
        return self.brew and _first_program([self.brew.parent.parent / "opt/ollama/bin/ollama"])

    @property
    def folder(self) -> Path:
        """Where a direct installation, the log and the lock are."""
        return self.system.home / ".local/share/rlm-ollama"

    @property
    def release(self) -> Path:
        """The unpacked archive. It is whole or absent."""
        return self.folder / "release"

    @property
    def program(self) -> Path | None:
        """The `ollama` that is installed now, by whatever means."""
        found = [self.system.which("ollama"), self.brewed, program_in(self.release)]
        if self.is_macos:
            folders = APPLICATIONS, self.system.home / "Applications"
            found += [folder / "Ollama.app/Contents/Resources/ollama" for folder in folders]
        return _first_program(found)


def program_in(release: Path) -> Path | None:
    """The program in an unpacked archive. That of macOS is flat."""
    return _first_program([release / "bin/ollama", release / "ollama"])


def _first_program(paths: Iterable[Path | None]) -> Path | None:
    return next((p for p in paths if p and os.access(p, os.X_OK) and p.is_file()), None)
