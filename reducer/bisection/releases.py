"""Releases of a package as toolchains. uv lists and installs them, from the user's own indexes."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ..contracts import PYTHON, ReducerError
from ..diagnosis.stored import Stored
from ..publishing.original import Toolchain
from ..toolchains import environments, installer
from ..toolchains.resolver import WHEELS_ONLY, NoSolution, Resolver

GRACE = timedelta(days=2)  # A release's wheels and its companions go up over a few days.
_LISTING = (*WHEELS_ONLY, "--no-deps", "--resolution=highest", "--prerelease=explicit")


class Releases:
    def __init__(self, package: str, stored: Stored) -> None:
        if PYTHON not in stored.command.words and not stored.report.environment.packages:
            raise ReducerError("--releases needs a toolchain that a package installs; for a built tool, use --git.")
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", package):
            raise ReducerError(f"--releases takes the name of a package, and not {package!r}.")
        self.package, self.stored = canonicalize_name(package), stored
        self._packages = [each for each in stored.report.environment.packages if each.from_index]
        self.dates: dict[Version, datetime | None] = {}

    def between(self, old: str | None, new: str | None) -> list[str]:
        """Releases with a wheel for this Python, less pre-releases; without `old`, all up to `new`."""
        own = next((each.version for each in self._packages if each.name == self.package), None)
        with Resolver(self.stored.request.python, _LISTING) as resolver:
            last = self._known(resolver, new or own)
            first = self._known(resolver, old) if old else None
            if first and first >= last:
                raise ReducerError(f"--old {first} is not older than --new {last}.")
            return [str(each) for each in filter(None, (first, *self._inside(resolver, first, last), last))]

    def after(self, version: str) -> list[str]:
        with Resolver(self.stored.request.python, _LISTING) as resolver:
            return [str(each) for each in self._inside(resolver, Version(version), None)]

    def describe(self, version: str) -> str:
        return f"{self.package} {version}"

    def toolchain(self, version: str) -> Toolchain:
        python = self._install(version)
        return lambda case: case.on(python)

    def _install(self, version: str) -> str:
        """With its dependencies as they were at its date: an old wheel breaks on a NumPy that it never saw."""
        others = [each.name for each in self._packages if each.direct and each.name != self.package]
        wanted, python = [f"{self.package}=={version}", *others], self.stored.request.python
        local = [name for name in self.stored.report.environment.local if name != self.package]
        # A build runs outside the sandbox, so nothing that the bundle names may lead to one.
        flags = WHEELS_ONLY if others else ("--only-binary", self.package)
        if date := self.dates[Version(version)]:
            with suppress(installer.InstallFailed):
                until = (date + GRACE).strftime("--exclude-newer=%Y-%m-%dT%H:%M:%SZ")
                return environments.environment(wanted, python, [*flags, until], local)
        return environments.environment(wanted, python, flags, local)

    def _newest(self, resolver: Resolver, bounds: str) -> Version:
        [found] = resolver.resolve([self.package + bounds])
        version = Version(Version(found.version).public)  # `==2.1` also finds `2.1+cpu`.
        self.dates[version] = found.date
        return version

    def _inside(self, resolver: Resolver, low: Version | None, high: Version | None) -> list[Version]:
        """uv has no command that lists releases, so it is asked for the newest one below the last, over and over."""
        found: list[Version] = []
        with suppress(NoSolution):
            while True:
                high = self._newest(resolver, f"<{high}" if high else "")
                if low and high <= low:
                    break
                found.append(high)
        return [each for each in reversed(found) if not each.is_prerelease]

    def _known(self, resolver: Resolver, name: str | None) -> Version:
        try:
            version = name and Version(name).public
            # Unlike `==`, a range finds no release that is yanked.
            return self._newest(resolver, f">={version},<={version}" if version else "")
        except (InvalidVersion, NoSolution) as error:
            raise ReducerError(
                f"{self.package} has no release {name or 'at all'} for this Python, or it is yanked. {error}"
            ) from None
