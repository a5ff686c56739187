"""Releases of a package as toolchains, listed by the user's own index and installed with uv."""

import os
import subprocess
from contextlib import suppress
from datetime import datetime, timedelta

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from ..contracts import PYTHON, ReducerError
from ..diagnosis.stored import Stored
from ..toolchains import environments, installer

GRACE = timedelta(days=2)  # A release's wheels and its companions go up over a few days.
_PLATFORM = "import sys, sysconfig; print('%d.%d.%d' % sys.version_info[:3], sysconfig.get_platform().split('-')[-1])"


class Releases:
    def __init__(self, package: str, stored: Stored) -> None:
        from ..toolchains.listing import files_of  # Its libraries take a quarter of a second to import.

        if PYTHON not in stored.command.words and not stored.report.environment.packages:
            raise ReducerError("--releases needs a toolchain that a package installs; for a built tool, use --git.")
        self.package, self.stored = canonicalize_name(package), stored
        self.dates: dict[Version, datetime | None] = {}
        release, machine = subprocess.check_output([stored.request.python, "-c", _PLATFORM], text=True).split()
        python = Version(release)
        for file in files_of(self.package):
            with suppress(InvalidWheelFilename, InvalidVersion):
                _, version, _, tags = parse_wheel_filename(file.filename)
                usable = not file.is_yanked and _allows(file.requires_python, python)
                if usable and any(_suits(tag, python, machine) for tag in tags):
                    public = Version(version.public)  # `==2.1` also finds `2.1+cpu`.
                    self.dates[public] = self.dates.get(public) or file.upload_time

    def between(self, old: str | None, new: str | None) -> list[str]:
        """Releases with a wheel for this Python, less pre-releases; without `old`, all up to `new`."""
        own = [each.version for each in self.stored.report.environment.packages if each.name == self.package]
        last = self._known(new or own[0] if new or own else str(max(self.dates, default="0")))
        first = self._known(old) if old else None
        if first and first >= last:
            raise ReducerError(f"--old {first} is not older than --new {last}.")
        inside = (v for v in self.dates if v < last and not v.is_prerelease and not (first and v <= first))
        return [str(version) for version in filter(None, (first, *sorted(inside), last))]

    def after(self, version: str) -> list[str]:
        return [str(each) for each in sorted(self.dates) if each > Version(version) and not each.is_prerelease]

    def toolchain(self, version: str) -> Stored:
        """With its dependencies as they were at its date: an old wheel breaks on a NumPy that it never saw."""
        flags = ["--only-binary", self.package]
        others = [each for each in self.stored.report.environment.packages if each.direct and each.name != self.package]
        wanted = [f"{self.package}=={version}", *(each.name for each in others)]
        if date := self.dates[Version(version)]:
            with suppress(installer.InstallFailed):
                until = (date + GRACE).strftime("%Y-%m-%dT%H:%M:%SZ")
                return self.stored.on(
                    environments.environment(wanted, self.stored.request.python, [*flags, "--exclude-newer", until])
                )
        return self.stored.on(environments.environment(wanted, self.stored.request.python, flags))

    def _known(self, name: str) -> Version:
        with suppress(InvalidVersion):
            if (public := Version(Version(name).public)) in self.dates:
                return next(version for version in self.dates if version == public)
        latest = ", ".join(map(str, sorted(self.dates)[-8:])) or "none"
        raise ReducerError(
            f"{self.package} has no release {name} for this Python, or it is yanked; the latest are {latest}."
        )


def _allows(requires_python: str | None, python: Version) -> bool:
    with suppress(InvalidSpecifier):
        return python in SpecifierSet(requires_python or "")
    return True


def _suits(tag: Tag, python: Version, machine: str) -> bool:
    """Coarsely: uv has the last word, and a release that it refuses is skipped."""
    since = tag.interpreter[3:] or "0"
    onward = tag.interpreter.startswith("py3") or tag.abi == "abi3"  # These name the oldest Python that they suit.
    fits = since.isdigit() and int(since) <= python.minor if onward else tag.interpreter == f"cp3{python.minor}"
    system = "macosx" if os.uname().sysname == "Darwin" else "linux"
    return fits and (
        tag.platform == "any" or (system in tag.platform and tag.platform.endswith((machine, "universal2")))
    )
