"""The package indexes that the user's uv and pip are set to use."""

import configparser
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from .installer import InstallFailed, uv


def indexes_of_uv(*flags: str) -> list[str]:
    answer = uv("pip", "compile", os.devnull, "--emit-index-url", "--no-header", *flags)
    found = re.findall(r"^--(?:extra-)?index-url (\S+)", answer.stdout, re.MULTILINE)
    if not found:
        raise InstallFailed(f"uv cannot tell which package index to use: {' '.join(answer.stderr.split())[:300]}")
    return [*found[1:], found[0]]


def _index_of_pip() -> str | None:
    """uv reads none of pip's settings. A later file overrides an earlier, and `[install]` overrides `[global]`."""
    named, home = os.environ.get("PIP_CONFIG_FILE", ""), Path.home()
    paths = [f"{folder}/pip/pip.conf" for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    paths += ["/etc/pip.conf"]
    if not os.path.exists(named):
        paths += [f"{home}/.pip/pip.conf", f"{os.environ.get('XDG_CONFIG_HOME') or home / '.config'}/pip/pip.conf"]
    settings = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        settings.read([*paths, f"{sys.prefix}/pip.conf", named] * (named != os.devnull))
    found = (
        settings.get(part, key, fallback="") for part in ("install", "global") for key in ("index-url", "index_url")
    )
    return os.environ.get("PIP_INDEX_URL") or next(filter(None, found), None)


def indexes() -> list[str]:
    """In the order that uv searches them. The last is the default: uv's setting, else pip's."""
    return with_pips_default(indexes_of_uv())


def with_pips_default(of_uv: list[str]) -> list[str]:
    *extra, default = of_uv
    chosen = {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & set(os.environ)
    if not chosen and (pips := _index_of_pip()) and default == indexes_of_uv("--no-config")[-1]:
        default = pips
    return [*extra, default]
