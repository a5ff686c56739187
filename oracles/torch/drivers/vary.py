"""Runs a script with one part of torch.compile changed: `python vary.py CHANGE SCRIPT [ARGUMENT...]`."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass
from typing import Any

from ...common.drivers.runtime import Record, run_program, wrap


@dataclass(frozen=True)
class Change(Record):
    keyword: str = ""  # It overrides one of torch.compile, and is written as source.
    statement: str = ""  # It sets a flag.
    # A back end, one of its subsystems, and how many times that may act. CompilerBisector then switches it off.
    subsystem: tuple[str, str, int] | None = None


@dataclass(frozen=True)
class Step(Record):
    name: str  # The subsystem has been asked to do this.


def override(torch: Any, options: dict[str, Any]) -> None:
    def compile(original: Any, *args: Any, **kwargs: Any) -> Any:
        dropped = ("mode", "options") if options.get("backend", "inductor") != "inductor" else ()
        return original(*args, **{**{key: kwargs[key] for key in kwargs if key not in dropped}, **options})

    wrap(torch, "compile", compile)


def limit(back_end: str, subsystem: str, count: int) -> None:
    from torch._inductor import compiler_bisector

    os.environ.update(TORCH_BISECT_BACKEND=back_end, TORCH_BISECT_SUBSYSTEM=subsystem, TORCH_BISECT_MAX=str(count - 1))
    compiler_bisector.get_env_val.cache_clear()
    bisector = compiler_bisector.CompilerBisector
    bisector.bisection_enabled, original = True, bisector.disable_subsystem

    def disable(asked_back_end: str, asked: str, describe: Any = None) -> Any:
        if (asked_back_end, asked) == (back_end, subsystem):
            Step(describe() if describe else subsystem).tell()
        return original(asked_back_end, asked, describe)

    bisector.disable_subsystem = disable


def main() -> None:
    import torch._dynamo
    import torch._inductor.config

    [change] = Change.all_in([json.loads(sys.argv[1])])
    override(torch, eval(f"dict({change.keyword})"))
    exec(change.statement, {"torch": torch})
    if change.subsystem:
        limit(*change.subsystem)
    run_program(sys.argv[2:])


if __name__ == "__main__":
    main()
