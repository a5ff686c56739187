"""The user's own settings for uv and pip, in the form in which uv takes them. Only uv ever talks to an index."""

import ast
import os
import re
import sys
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from .installer import run_in_time, uv

# These say what a project installs and not where from. uv would obey them even against a pin on its command line.
_OF_THE_PROJECT = re.compile(r"(override|constraint|exclude)-dependencies|exclude-newer.*|sources|workspace")
_LOCATIONS = ("url", "index-url", "extra-index-url", "find-links", "cache-dir")
_FROM_PIP = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
}


def variables(scratch: Path) -> dict[str, str]:
    """The environment for uv. It names a copy, in `scratch`, of the settings of the project in the current folder."""
    (scratch / "pyproject.toml").write_text(tomli_w.dumps({"tool": {"uv": _of_the_project()}}))
    env = {name: value for name, value in os.environ.items() if name != "UV_OVERRIDE"} | {"UV_PROJECT": str(scratch)}
    listing = ("pip", "compile", os.devnull, "--emit-index-url", "--no-header", "--python", sys.executable)
    own, stock = (uv(*listing, *flags, env=env).stdout.splitlines() for flags in ((), ("--no-config",)))
    if {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & set(env) or own[:1] != stock[:1]:
        return env
    # uv has no default index of its own, and reads none of pip's settings.
    of_pip = _of_pip()
    links = (link for link in of_pip.get("find-links", "").split() if "://" in link or os.path.exists(link))
    of_pip["find-links"] = ",".join(links)
    taken = {variable: " ".join(of_pip[name].split()) for name, variable in _FROM_PIP.items() if of_pip.get(name)}
    if not any(line.startswith("--extra-index-url") for line in own):
        taken["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # All indexes are pip's, and this is how pip searches them.
    if of_pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        taken |= {"UV_DEFAULT_INDEX": scratch.as_uri(), "UV_EXTRA_INDEX_URL": ""}
    return taken | env


def _of_pip() -> dict[str, str]:
    listed = run_in_time([sys.executable, "-P", "-m", "pip", "config", "list"]).stdout
    return {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")  # A later one overrides an earlier.
        for name, value in re.findall(rf"^{section}\.([\w-]+)=(.*)", listed, re.MULTILINE)
    }


def _of_the_project() -> Any:
    """As in uv, the root of a workspace comes first, and then the nearest folder that has settings."""
    start, found = Path(os.environ.get("UV_PROJECT", "")).absolute(), list[tuple[Mapping[str, Any], Path]]()
    for folder in (start, *start.parents):
        if (folder / "report.json").exists() and (folder / "run.sh").exists():
            found.clear()  # Settings inside a bundle are its sender's, and not the user's.
            continue
        with suppress(OSError, ValueError):
            found.append((tomllib.loads((folder / "uv.toml").read_text("utf-8-sig")), folder))
        with suppress(OSError, ValueError, KeyError):
            found.append((tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))["tool"]["uv"], folder))
    roots = [folder for settings, folder in found if "workspace" in settings]
    return next((_copied(settings, folder) for settings, folder in found if folder in roots or not roots), {})


def _copied(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, dict):
        return {
            name: _copied(each, folder, name) for name, each in value.items() if not _OF_THE_PROJECT.fullmatch(name)
        }
    if isinstance(value, list):
        return [_copied(each, folder, key) for each in value]
    return str(folder / value) if key in _LOCATIONS and isinstance(value, str) and "://" not in value else value
