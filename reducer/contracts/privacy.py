"""Takes out of a text what identifies its user or their network."""

import contextlib
import getpass
import ipaddress
import os
import re
import socket
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

_HOME = re.compile(
    r"(?<![\w.~])(?:/(?:mnt/\w+/|var/|data\w*/)?(?:home|Users)/[^/\s\"':]+|[A-Z]:\\+Users\\+[^\\\s\"']+)"
)
_ADDRESS = re.compile(
    r"(?<![\w.=-])\d{1,3}(?:\.\d{1,3}){3}(?![\w-]|\.\d)|(?<=[a-z]=)\d{1,3}(?:\.\d{1,3}){3}\b|\bf[de][0-9a-f]{2}:[0-9a-f:]{3,}"
)
_INTERNAL_HOST = re.compile(
    r"(?<=[/@])[\w.-]{1,200}\.(?:internal|local|lan|corp|intranet)\b(?![./]\w*/site)(?=[:/\s]|$)"
)
_TOKEN = re.compile(
    r"\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|hf_[A-Za-z0-9]{20,}|sk-[\w-]{20,}|xox[abprs]-[\w-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"
    r"|(?<=Bearer )[\w.~+/=-]{12,}|(?<=://)[^/\s:@]{1,200}:[^/\s@]{1,200}(?=@)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*-----END [A-Z ]*PRIVATE KEY-----"
)
SECRET_NAME = re.compile(r"(?i)(?:token|secret|password|passwd|credentials?|api[_-]?key|access[_-]?key)$")
_ASSIGNED = re.compile(
    r"""(?i)((?:token|secret|password|passwd|api[_-]?key|access[_-]?key)["']?(?:=["']?|\s?[=:]\s?["']))[\w.+/=@!#$%-]{8,}(?![\w(\[])"""
)
# Names so common that they identify nobody, and would only mangle the text.
_COMMON = {"root", "user", "admin", "runner", "ubuntu", "localhost", "test", "build", "main", "repro", "model", "data"}


@cache
def _own_names() -> tuple[re.Pattern[str] | None, re.Pattern[str] | None]:
    names = {socket.gethostname(), socket.gethostname().partition(".")[0]}
    with contextlib.suppress(KeyError, OSError):
        names.add(getpass.getuser())
    names |= {value for name, value in os.environ.items() if SECRET_NAME.search(name) and len(value) >= 8}
    # A machine may be named after a toolchain, and the reports about that toolchain must stay readable.
    names -= {entry.name for group in ("reducer.oracles", "reducer.strategies") for entry in entry_points(group=group)}
    words = "|".join(re.escape(name) for name in sorted(names - _COMMON, key=len, reverse=True) if len(name) >= 3)
    home = str(Path.home()).rstrip("/")
    return (
        re.compile(rf"(?<![\w.~]){re.escape(home)}(?![\w.-])") if home else None,
        re.compile(rf"(?<![A-Za-z0-9])(?:{words})(?![A-Za-z0-9])") if words else None,
    )


def _address(hit: re.Match[str]) -> str:
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(hit[0])
        if not address.is_global and not address.is_loopback and not hit[0].startswith("0."):
            return "PRIVATE_ADDRESS"
    return hit[0]


def scrub(text: str) -> str:
    home, names = _own_names()
    text = _HOME.sub("~", home.sub("~", text) if home else text)
    text = _ASSIGNED.sub(r"\1REDACTED", _TOKEN.sub("REDACTED", text))
    text = _INTERNAL_HOST.sub("PRIVATE_HOST", _ADDRESS.sub(_address, text))
    return names.sub("REDACTED", text) if names else text
