"""Releases of a package as toolchains, listed by the user's own index and installed with uv."""

import json
import netrc
import os
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from datetime import datetime, timedelta
from html.parser import HTMLParser
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from ...contracts import PYTHON, ReducerError
from ...toolchains import environments, indexes, installer
from ..stored import Stored

_JSON = "application/vnd.pypi.simple.v1+json"
GRACE = timedelta(days=2)  # a release's wheels and its companions go up over a few days
_PLATFORM = "import sys, sysconfig; print('%d.%d.%d' % sys.version_info[:3], sysconfig.get_platform().split('-')[-1])"


class _Links(HTMLParser):
    """The HTML form of an index page, as the entries of its JSON form."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self.files: list[dict[str, Any]] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (href := (named := dict(attrs)).get("href")):
            name = urllib.parse.unquote(urllib.parse.urlsplit(href).path.rpartition("/")[2])
            facts = {key: named.get(f"data-{key}") for key in ("upload-time", "requires-python")}
            self.files.append({"filename": name, "yanked": "data-yanked" in named, **facts})


def _login(address: urllib.parse.SplitResult) -> tuple[str, str] | None:
    """From the address, else from the netrc file, as uv and pip do."""
    if address.username:
        return urllib.parse.unquote(address.username), urllib.parse.unquote(address.password or "")
    with suppress(OSError, netrc.NetrcParseError):
        if entry := netrc.netrc(os.environ.get("NETRC")).authenticators(address.hostname or ""):
            return entry[0], entry[2]
    return None


def _listing(package: str) -> list[dict[str, Any]]:
    """uv takes a package from the first index that has it."""
    *extra, default = indexes.indexes()
    for index in extra:
        with suppress(ReducerError):
            return _files(index, package)
    return _files(default, package)


def _files(index: str, package: str) -> list[dict[str, Any]]:
    address = urllib.parse.urlsplit(f"{index.rstrip('/')}/{package}/" + "index.html" * index.startswith("file:"))
    url = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
    passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
    if login := _login(address):
        passwords.add_password(None, url, *login, is_authenticated=True)
    opener = urllib.request.build_opener(urllib.request.HTTPBasicAuthHandler(passwords))
    try:
        with opener.open(
            urllib.request.Request(url, headers={"Accept": f"{_JSON}, text/html;q=0.1"}), timeout=60
        ) as reply:
            page = reply.read().decode(errors="replace")
            return list(json.loads(page)["files"]) if "json" in reply.headers.get_content_type() else _Links(page).files
    except (OSError, ValueError) as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 404:
            raise ReducerError(f"The package index has no package named {package}.") from None
        raise ReducerError(
            f"The package index cannot be reached ({error}); set UV_DEFAULT_INDEX to one that can."
        ) from None


class Releases:
    def __init__(self, package: str, stored: Stored) -> None:
        if PYTHON not in stored.command.words and not stored.report.environment.packages:
            raise ReducerError("--releases needs a toolchain that a package installs; for a built tool, use --git.")
        self.package, self.stored = canonicalize_name(package), stored
        self.dates: dict[Version, str | None] = {}
        release, machine = subprocess.check_output([stored.request.python, "-c", _PLATFORM], text=True).split()
        python = Version(release)
        for file in _listing(self.package):
            with suppress(InvalidWheelFilename, InvalidVersion):
                _, version, _, tags = parse_wheel_filename(file["filename"])
                usable = not file.get("yanked") and _allows(file.get("requires-python"), python)
                if usable and any(_suits(tag, python, machine) for tag in tags):
                    public = Version(version.public)  # `==2.1` also finds `2.1+cpu`
                    self.dates[public] = self.dates.get(public) or file.get("upload-time")

    def between(self, old: str | None, new: str | None) -> list[str]:
        """Releases with a wheel for this Python, less pre-releases; without `old`, all up to `new`."""
        own = [each.version for each in self.stored.report.environment.packages if each.name == self.package]
        last = self._known(new or own[0] if new or own else str(max(self.dates, default="0")))
        first = self._known(old) if old else None
        if first and first >= last:
            raise ReducerError(f"--old {first} is not older than --new {last}.")
        inside = (v for v in self.dates if v < last and not v.is_prerelease and not (first and v <= first))
        return [str(version) for version in filter(None, (first, *sorted(inside), last))]

    def toolchain(self, version: str) -> Stored:
        """With its dependencies as they were at its date: an old wheel breaks on a NumPy that it never saw."""
        flags = ["--only-binary", self.package]
        others = [each for each in self.stored.report.environment.packages if each.direct and each.name != self.package]
        wanted = [f"{self.package}=={version}", *(each.name for each in others)]
        if date := self.dates[Version(version)]:
            with suppress(installer.InstallFailed):
                until = (datetime.fromisoformat(date) + GRACE).strftime("%Y-%m-%dT%H:%M:%SZ")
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
    onward = tag.interpreter.startswith("py3") or tag.abi == "abi3"  # these name the oldest Python that they suit
    fits = since.isdigit() and int(since) <= python.minor if onward else tag.interpreter == f"cp3{python.minor}"
    system = "macosx" if os.uname().sysname == "Darwin" else "linux"
    return fits and (
        tag.platform == "any" or (system in tag.platform and tag.platform.endswith((machine, "universal2")))
    )
