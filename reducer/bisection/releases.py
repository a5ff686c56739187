"""Releases of a package as toolchains, listed by the user's own index and installed with uv."""

import json
import os
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from datetime import datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from .. import toolchains
from ..bundle.stored import Stored
from ..contracts import PYTHON, ReducerError

_JSON = "application/vnd.pypi.simple.v1+json"
GRACE = timedelta(days=2)  # a release's wheels and its companions go up over a few days
_TAGS = "import sys, sysconfig; print('cp%d%d' % sys.version_info[:2], sysconfig.get_platform().split('-')[-1])"


def _index_of_uv(*flags: str) -> str:
    answer = toolchains.uv("pip", "compile", os.devnull, "--emit-index-url", "--no-header", *flags)
    hit = re.search(r"^--index-url (\S+)", answer.stdout, re.MULTILINE)
    if not hit:
        raise ReducerError(f"uv cannot tell which package index to use: {' '.join(answer.stderr.split())[:300]}")
    return hit[1]


def configured_index() -> tuple[str, list[str]]:
    """uv's setting, else pip's, else the default; and the flags that make uv install from it."""
    own = _index_of_uv()
    if {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & set(os.environ) or own != _index_of_uv("--no-config"):
        return own, []
    found = [os.environ.get("PIP_INDEX_URL", "")]
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    for path in (home / "pip/pip.conf", Path.home() / ".pip/pip.conf", Path("/etc/pip.conf")):
        with suppress(OSError):
            found += re.findall(r"^index[-_]url *[=:] *(\S+)", path.read_text(), re.MULTILINE)
    pips = next(filter(None, found), None)
    return (pips, ["--default-index", pips]) if pips else (own, [])


class _Links(HTMLParser):
    """The HTML form of an index page, as the entries of its JSON form."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self.files: list[dict[str, Any]] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (href := (named := dict(attrs)).get("href")):
            name = urllib.parse.unquote(urllib.parse.urlsplit(href).path.rpartition("/")[2])
            self.files.append(
                {"filename": name, "yanked": "data-yanked" in named, "upload-time": named.get("data-upload-time")}
            )


def _files(index: str, package: str) -> list[dict[str, Any]]:
    address = urllib.parse.urlsplit(f"{index.rstrip('/')}/{package}/" + "index.html" * index.startswith("file:"))
    url = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
    passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
    if address.username:
        login = (urllib.parse.unquote(part or "") for part in (address.username, address.password))
        passwords.add_password(None, url, next(login), next(login), is_authenticated=True)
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
        if PYTHON not in stored.command.words:
            raise ReducerError("--releases needs a bundle that runs under Python; for a built tool, use --git.")
        self.package, self.stored = canonicalize_name(package), stored
        index, self._index_flags = configured_index()
        self.dates: dict[Version, str | None] = {}
        python, machine = subprocess.check_output([stored.request.python, "-c", _TAGS], text=True).split()
        for file in _files(index, self.package):
            with suppress(InvalidWheelFilename, InvalidVersion):
                _, version, _, tags = parse_wheel_filename(file["filename"])
                if not file.get("yanked") and any(_suits(tag, python, machine) for tag in tags):
                    self.dates[version] = self.dates.get(version) or file.get("upload-time")

    def between(self, old: str | None, new: str | None) -> list[str]:
        """Releases with a wheel for this Python, less pre-releases; without `old`, all up to `new`."""
        own = [each.version for each in self.stored.report.environment.packages if each.name == self.package]
        last = self._known(new or own[0].partition("+")[0] if new or own else str(max(self.dates, default="0")))
        first = self._known(old) if old else None
        if first and first >= last:
            raise ReducerError(f"--old {first} is not older than --new {last}.")
        inside = (v for v in self.dates if v < last and not v.is_prerelease and not (first and v <= first))
        return [str(version) for version in filter(None, (first, *sorted(inside), last))]

    def toolchain(self, version: str) -> Stored:
        """With its dependencies as they were at its date: an old wheel breaks on a NumPy that it never saw."""
        flags = ["--only-binary", self.package, *self._index_flags]
        others = [each for each in self.stored.report.environment.packages if each.direct and each.name != self.package]
        wanted = [f"{self.package}=={version}", *(each.name for each in others)]
        if date := self.dates[Version(version)]:
            with suppress(toolchains.InstallFailed):
                until = (datetime.fromisoformat(date) + GRACE).strftime("%Y-%m-%dT%H:%M:%SZ")
                return self.stored.on(
                    toolchains.environment(wanted, self.stored.request.python, [*flags, "--exclude-newer", until])
                )
        return self.stored.on(toolchains.environment(wanted, self.stored.request.python, flags))

    def _known(self, name: str) -> Version:
        with suppress(InvalidVersion):
            if Version(name) in self.dates:
                return next(version for version in self.dates if version == Version(name))
        latest = ", ".join(map(str, sorted(self.dates)[-8:])) or "none"
        raise ReducerError(
            f"{self.package} has no release {name} for this Python, or it is yanked; the latest are {latest}."
        )


def _suits(tag: Tag, python: str, machine: str) -> bool:
    """Coarsely: uv has the last word, and a release that it refuses is skipped."""
    stable = tag.abi == "abi3" and tag.interpreter[3:].isdigit() and int(tag.interpreter[3:]) <= int(python[3:])
    system = "macosx" if os.uname().sysname == "Darwin" else "linux"
    runs = tag.platform == "any" or (system in tag.platform and tag.platform.endswith((machine, "universal2")))
    return runs and (tag.interpreter in (python, "py3") or stable)
