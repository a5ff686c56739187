"""Finds strategies and oracles through entry points, the project's own like anyone's."""

import logging
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from .contracts.backend import Backend


@cache
def load(kind: str) -> dict[str, Any]:
    found = {}
    for entry in sorted(entry_points(group=f"reducer.{kind}"), key=lambda entry: entry.name):
        try:
            found[entry.name] = entry.load()
        except Exception as error:  # One broken plug-in must not take the others with it.
            logging.getLogger("reducer").warning("The plug-in %s is left out: %s", entry.value, error)
    return found


@cache
def backends() -> list[Backend]:
    return list(dict.fromkeys(oracle.backend for oracle in load("oracles").values()))


def fixed_variables() -> dict[str, str]:
    """The variables that every run gets, such as those that switch a toolchain's telemetry off."""
    return {name: value for backend in backends() for name, value in backend.always.items()}
