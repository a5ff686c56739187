"""Shares Inductor's one-off set-up between runs: its probes of the C++ compiler, and its precompiled header.

Neither depends on the program, so sharing them cannot hide a bug as a cache of kernels could. Only GCC's precompiled
headers are shared, because GCC checks one before it uses it, and reads the plain header if it does not fit.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from typing import Any

from torch._inductor import codecache, cpu_vec_isa

from .compare_eager import tell

FOLDER = os.path.abspath("reducer_setup")


def digest(*parts: Any) -> str:
    return hashlib.sha1(repr(parts).encode()).hexdigest()


def share(builds: dict[str, bool] | None) -> None:
    """`builds` holds the answers that an earlier run got from the compiler. Without it, this run is the one to ask."""
    check_build, precompile = cpu_vec_isa.VecISA.check_build, codecache._precompile_header

    def checked(isa: Any, code: str) -> bool:
        key = digest(isa.build_arch_flags(), code, codecache.config.cpp.cxx)
        works = builds[key] if builds and key in builds else bool(check_build(isa, code))
        tell("compiler probe", key=key, works=works)
        return works

    def precompiled(header: str, command: str, **options: Any) -> Any:
        shared = os.path.join(FOLDER, f"{digest(header, command)}.h")
        if builds is not None:  # To build a header for one run costs more than it saves.
            return shared if os.path.exists(shared) else None
        made = precompile(header, command, **options)
        if os.path.exists(f"{made}.gch") and not os.path.exists(shared):
            os.makedirs(FOLDER, exist_ok=True)
            shutil.copyfile(f"{made}.gch", f"{shared}.gch")
            shutil.copyfile(made, shared)
        return made

    cpu_vec_isa.VecISA.check_build, codecache._precompile_header = checked, precompiled
