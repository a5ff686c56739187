"""Builds environments that are used once, from what a bundle pins."""

from collections.abc import Sequence
from pathlib import Path

from . import installer
from .pins import Environment
from .resolver import WHEELS_ONLY, NoSolution, Resolver


def fresh(folder: Path, python: str, wanted: Sequence[str], local: Sequence[str], given: Sequence[str] = ()) -> str:
    """What the bundle wants comes as wheels, since a build would run outside the sandbox. The user's own may build."""
    with Resolver(python, WHEELS_ONLY, local) as resolver:
        resolver.create(folder)
        resolver.install(folder, wanted, resolver.resolve(wanted))
    if given:
        with Resolver(python) as resolver:
            resolver.install(folder, given)
    return str(folder / "bin/python")


def newest(folder: Path, base: str, environment: Environment, given: Sequence[str]) -> tuple[str, list[str]] | None:
    """An interpreter with the newest releases, and their pins. A stable release may be older than a nightly."""
    direct = {each.name: each.version for each in environment.packages if each.direct and each.from_index}
    if not direct:
        return None
    wanted = [f"{name}>={version.partition('+')[0]}" for name, version in direct.items()]
    try:
        python = fresh(folder, base, wanted, environment.local, given)
    except NoSolution:
        return None
    frozen = installer.uv("pip", "freeze", "--python", python).stdout.split()
    return python, [pin for pin in frozen if pin.partition("==")[0] in direct]
