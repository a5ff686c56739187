"""Lists a package's files on the index that uv would install it from, with the login that uv would use."""

import os
import re
import ssl
import tomllib
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import requests
from pypi_simple import ACCEPT_JSON_PREFERRED, DistributionPackage, NoSuchProjectError, ProjectPage, PyPISimple

from ..contracts import ReducerError
from . import indexes


def files_of(package: str) -> list[DistributionPackage]:
    """uv takes a package from the first index that has it. An index that refuses is never passed over."""
    *extra, default = indexes.indexes()
    for index in extra:
        with suppress(NoSuchProjectError, FileNotFoundError):
            return _page(index, package).packages
    try:
        return _page(default, package).packages
    except NoSuchProjectError:
        raise ReducerError(f"The package index has no package named {package}.") from None
    except FileNotFoundError as error:
        raise ReducerError(f"The package index cannot be reached ({error}); set UV_DEFAULT_INDEX.") from None


def _page(index: str, package: str) -> ProjectPage:
    address = urllib.parse.urlsplit(index)
    if address.scheme == "file":
        page = Path(urllib.request.url2pathname(address.path), package, "index.html")
        return ProjectPage.from_html(package, page.read_bytes())
    with requests.Session() as session:  # It takes a login from the address or from the netrc file by itself.
        session.verify = ssl.get_default_verify_paths().cafile or True
        client = PyPISimple(index, _login(index), session, ACCEPT_JSON_PREFERRED)
        try:
            return client.get_project_page(package, timeout=60)
        except requests.RequestException as error:
            if error.response is not None and error.response.status_code in (401, 403):
                raise ReducerError(
                    f"The package index at {address.hostname} refuses the login; give one in its address, in the "
                    "netrc file, or in UV_INDEX_<NAME>_USERNAME and UV_INDEX_<NAME>_PASSWORD."
                ) from None
            raise ReducerError(
                f"The package index at {address.hostname} cannot be reached ({type(error).__name__}); "
                "set UV_DEFAULT_INDEX to one that can."
            ) from None


def _login(index: str) -> tuple[str, str] | None:
    for name, url in _named_indexes():
        prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}_"
        user, password = (os.environ.get(prefix + part, "") for part in ("USERNAME", "PASSWORD"))
        if url.rstrip("/") == index.rstrip("/") and (user or password):
            return user, password
    return None


def _named_indexes() -> Iterator[tuple[str, str]]:
    yield from re.findall(
        r"(?<!\S)([\w.-]+)=(\S+)", " ".join(os.environ.get(v, "") for v in ("UV_INDEX", "UV_DEFAULT_INDEX"))
    )
    project = (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in ("uv.toml", "pyproject.toml"))
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")
    for path in (Path(os.environ.get("UV_CONFIG_FILE", "")), *project, user, Path("/etc/uv/uv.toml")):
        with suppress(OSError, ValueError):
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            listed = settings.get("tool", {}).get("uv", settings).get("index", ())
            yield from ((each["name"], each["url"]) for each in listed if "name" in each)
