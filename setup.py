"""Lists the packages. `strategies/` and `oracles/` are installed inside `reducer`, which setup.cfg cannot search."""

from pathlib import Path

from setuptools import setup

folders = [marker.parent for top in ("reducer", "strategies", "oracles") for marker in Path(top).rglob("__init__.py")]
setup(packages=[".".join(("reducer", *folder.parts[folder.parts[0] == "reducer" :])) for folder in folders])
