"""Records the ONNX model that was imported last, when Hidet fails to trace, optimise, build or run a graph."""

from __future__ import annotations

from functools import partial
from typing import Any, Iterator

import hidet

from ...common.drivers.hooks import guarded
from ...common.drivers.imports import on_import
from ...common.drivers.recorder import Call, Program, Toolchain
from ...common.drivers.runtime import wrap

HIDET = Toolchain("hidet", ("HIDET_",))
LARGEST = 1 << 30  # A larger model is not recorded, to bound the spool.
_last: dict[str, Any] = {}  # It holds the model, and the driver's settings that do what the job has done with it.


def programs(error: BaseException | None) -> Iterator[Program]:
    if _last and _last["model"].ByteSize() <= LARGEST:
        yield Program(_last["model"].SerializeToString(), ".onnx", {"settings": _last["settings"]})


def step(name: str, inner: Any, *args: Any, **kwargs: Any) -> Any:
    with guarded():
        if name == "import":
            _last.update(model=kwargs.get("model") or args[1], settings={})
        elif _last and name == "trace" and any(each.device.is_cuda() for each in args[1:]):
            _last["settings"]["device"] = "cuda"
        elif _last and name == "optimize":
            _last["settings"]["optimize"] = "1"
        elif _last and kwargs.get("space"):
            _last["settings"]["space"] = str(kwargs["space"])
    with Call(HIDET, programs):
        return inner(*args, **kwargs)


def hook_the_importer(module: Any) -> None:
    wrap(module.OnnxModule, "__init__", partial(step, "import"))
    wrap(module.OnnxModule, "forward", partial(step, "trace"))


def install() -> None:
    on_import("hidet.graph.frontend.onnx.onnx", hook_the_importer)
    wrap(hidet.graph, "optimize", partial(step, "optimize"))
    wrap(hidet.FlowGraph, "build", partial(step, "build"))
    wrap(hidet.FlowGraph, "forward", partial(step, "run"))
