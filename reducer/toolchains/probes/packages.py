"""packages.py LOADED TOOL...: prints, as JSON, the distributions behind these tools and the modules in that file."""

from __future__ import annotations

import json
import os
import platform
import re
import sys
from importlib import metadata
from importlib.util import find_spec
from typing import Any

# Imported by start-up hooks, whatever the program.
INCIDENTAL = {"_distutils_hack", "_virtualenv", "usercustomize", "reducer"}


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def describe(distribution: metadata.Distribution) -> dict[str, Any]:
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id")
    # Installers record an origin for what they take from a folder, a file or an address. `setup.py` records nothing.
    is_local = origin or distribution.read_text("INSTALLER") is None
    needs = [need for need in distribution.requires or () if "extra" not in need.partition(";")[2]]
    return {
        "name": canonical(distribution.metadata["Name"]),
        "version": distribution.metadata["Version"] or "0",
        "build": f"commit {commit}" if commit else "local build" if is_local else "",
        "requires": [canonical(re.split(r"[^\w.-]", need)[0]) for need in needs],
    }


def main() -> None:
    with open(sys.argv[1]) as log:
        modules = set(log.read().split()) - set(getattr(sys, "stdlib_module_names", ())) - INCIDENTAL
    specs = {module: find_spec(module) for module in modules if "." not in module and module not in sys.modules}
    spaces = {module for module, spec in specs.items() if spec and not spec.origin}
    specs.update({module: find_spec(module) for module in modules if module.rpartition(".")[0] in spaces})
    origins = {spec.origin for spec in specs.values() if spec and spec.origin}
    packages = {}
    for distribution in metadata.distributions():
        record = (distribution.read_text("RECORD") or "").splitlines()
        tops = set((distribution.read_text("top_level.txt") or "").split()) - spaces
        root = str(distribution.locate_file(""))
        listed = {line.partition(",")[0] for line in record}
        owned = listed & {os.path.relpath(origin, root) for origin in origins}
        has_tool = any(f"../../../bin/{tool}" in listed for tool in sys.argv[2:])
        if distribution.metadata["Name"] and (owned or has_tool or any(specs.get(top) for top in tops)):
            package = describe(distribution)
            loaded = [str(spec.origin) for spec in map(specs.get, tops) if spec]
            if not (owned or has_tool or package["build"] or any(each.startswith(root) for each in loaded)):
                package["build"] = "a local copy is loaded instead"
            if owned or package["name"] not in packages:  # Of two copies, the one that was loaded counts.
                packages[package["name"]] = package
    found = [packages[name] for name in sorted(packages)]
    print(json.dumps({"python": platform.python_version(), "packages": found}))


if __name__ == "__main__":
    main()
