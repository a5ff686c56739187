"""Runs a script with one part of torch.compile changed: `python vary.py CHANGE SCRIPT [ARGUMENT...]`.

CHANGE is JSON. `options` overrides keywords of torch.compile, and `statement` sets a flag. `subsystem` holds a back
end, one of its subsystems, and how many times that may act. PyTorch's CompilerBisector switches it off after that.
"""

from __future__ import annotations

import json
import os
import runpy
import sys
from typing import Any

import torch
import torch._dynamo
import torch._inductor.config


def override(options: dict[str, Any]) -> None:
    original = torch.compile

    def compile(*args: Any, **kwargs: Any) -> Any:
        dropped = ("mode", "options") if options.get("backend", "inductor") != "inductor" else ()
        return original(*args, **{**{key: kwargs[key] for key in kwargs if key not in dropped}, **options})

    torch.compile = compile


def limit(back_end: str, subsystem: str, count: int) -> None:
    from torch._inductor import compiler_bisector

    os.environ.update(TORCH_BISECT_BACKEND=back_end, TORCH_BISECT_SUBSYSTEM=subsystem, TORCH_BISECT_MAX=str(count - 1))
    compiler_bisector.get_env_val.cache_clear()
    bisector = compiler_bisector.CompilerBisector
    bisector.bisection_enabled, original = True, bisector.disable_subsystem

    def disable(asked_back_end: str, asked: str, describe: Any = None) -> Any:
        if (asked_back_end, asked) == (back_end, subsystem) and os.environ.get("REDUCER_RECORDS"):
            with open(os.environ["REDUCER_RECORDS"], "a") as file:
                file.write(json.dumps({"kind": "step", "name": describe() if describe else subsystem}) + "\n")
        return original(asked_back_end, asked, describe)

    bisector.disable_subsystem = disable


def main() -> None:
    change = json.loads(sys.argv[1])
    override(change.get("options", {}))
    exec(change.get("statement", ""), {"torch": torch})
    if "subsystem" in change:
        limit(*change["subsystem"])
    del sys.argv[:2]
    if sys.argv[0] == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
