"""Shares Inductor's one-off set-up between runs: its probes of the C++ compiler, and its precompiled header.

Neither depends on the program, so sharing them cannot hide a bug as a cache of kernels could. Only GCC's precompiled
headers are shared, because GCC checks one before it uses it, and reads the plain header if it does not fit. A watched
run leaves what it makes in the spool, and later runs find it among their files.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

from ...common.drivers.hooks import reach
from ...common.drivers.imports import SPOOL, on_import
from ...common.drivers.recorder import is_recording
from ...common.drivers.runtime import wrap
from .records import SETUP_FOLDER

_GIVEN = Path(__file__).absolute().parents[3] / SETUP_FOLDER


def share(codecache: Any) -> None:
    def name_for(*parts: Any) -> str:
        compilers = [each and shutil.which(each) for each in codecache.config.cpp.cxx]
        return hashlib.sha1(repr((codecache.__file__, compilers, parts)).encode()).hexdigest()

    def kept(name: str) -> Path:
        (folder := Path(os.environ[SPOOL], SETUP_FOLDER)).mkdir(parents=True, exist_ok=True)
        return folder / name

    def check_build(inner: Any, isa: Any, code: str) -> bool:
        reach("c++")
        name = name_for(isa.build_arch_flags(), code)
        if (_GIVEN / name).exists():
            return (_GIVEN / name).read_text() == "True"
        works = bool(inner(isa, code))
        if is_recording():
            kept(name).write_text(str(works))
        return works

    def precompile(inner: Any, header: str, command: str, **options: Any) -> Any:
        name = f"{name_for(header, command)}.h"
        if (_GIVEN / name).exists():
            return str(_GIVEN / name)
        if not is_recording():  # To build a header for one run costs more than it saves.
            return None
        made = inner(header, command, **options)
        if os.path.exists(f"{made}.gch") and not kept(name).exists():
            shutil.copyfile(f"{made}.gch", kept(f"{name}.gch"))
            shutil.copyfile(made, kept(name))
        return made

    on_import("torch._inductor.cpu_vec_isa", lambda module: wrap(module.VecISA, "check_build", check_build))
    wrap(codecache, "_precompile_header", precompile)
