"""Hooks in torch.compile and torch.export. They record the graph that fails to compile, to run, or to be right."""

from __future__ import annotations

import functools
import inspect
import math
import os
import threading
from typing import Any, Callable

import torch

from ...common.drivers.hooks import Watch, guarded, reach, untraced
from ...common.drivers.imports import on_import
from ...common.drivers.recorder import Call, current, is_recording
from ...common.drivers.runtime import SETTINGS, wrap
from ...python.drivers.records import Compare, Compared
from .compare_eager import Comparison, Finding, around_back_ends
from .records import TORCH, FindOp, HideGpu, Instead

MOST_GRAPHS = 3  # A backward pass goes through many graphs. Each that is tried in vain costs a compilation.
_CONSUMERS = (  # The first argument of these functions is an exported program.
    ("torch.export.exported_program", "ExportedProgram.run_decompositions", "{}.run_decompositions()"),
    ("torch.export", "save", 'torch.export.save({}, "model.pt2")'),
    ("torch._inductor", "aoti_compile_and_package", "torch._inductor.aoti_compile_and_package({})"),
)
_WATCH, _INSTEAD = Watch.given(), Instead.given() or Instead("")
_COMPARE = Compare.given() or (_WATCH and Compare())


class Compiling(Call):
    """A back end is at work on a graph. Whatever it compiles meanwhile is a part of that graph."""


def install() -> None:
    if _INSTEAD.enough:
        timer = threading.Timer(_INSTEAD.enough, os._exit, [0])
        timer.daemon = True
        timer.start()
    if HideGpu.given():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if _INSTEAD.back_end == "none":
        return switch_compilers_off()
    if _INSTEAD.back_end not in ("", "dynamo"):
        os.environ["TORCH_BISECT_BACKEND"] = _INSTEAD.back_end
        on_import("torch._inductor.compiler_bisector", lambda module: module.get_env_val.cache_clear())
    around_back_ends(compile_graph)
    on_import("torch._dynamo", watch_dynamo)
    on_import("torch._dynamo.backends.distributed", lambda module: wrap(module.DDPOptimizer, "compile_fn", split_graph))
    on_import("torch._inductor.graph", lambda module: wrap(module.GraphLowering, "codegen", generate_code))
    if SETTINGS in os.environ:  # A live job's caches are its own business.
        from .probe_setup import share

        on_import("torch._inductor.codecache", share)
    for name, path, source in _CONSUMERS:
        on_import(name, functools.partial(watch_consumer, path, source))
    if is_recording():
        on_import("torch.export", lambda module: wrap(module, "export", export))
        wrap(torch.autograd, "_engine_run_backward", backward_pass)
    if _COMPARE:
        _COMPARE.tell()


def switch_compilers_off() -> None:
    def only_run(_: Any, module: Any, args: Any = (), kwargs: Any = None, **__: Any) -> None:
        module(*args, **kwargs or {})
        os._exit(0)  # The rest of the program needs an exported program, and there is none.

    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    on_import("torch._dynamo", lambda module: setattr(module.config, "disable", True))
    if wanted := FindOp.given():
        from .probe_op import count_ops

        count_ops(wanted.number)
    else:
        on_import("torch.export", lambda module: wrap(module, "export", only_run))


def watch_dynamo(dynamo: Any) -> None:
    def convert_frame(inner: Any, *args: Any, **kwargs: Any) -> Any:
        from .probe_frames import where_dynamo_stopped

        with Call(TORCH, where_dynamo_stopped), untraced():
            return inner(*args, **kwargs)

    if is_recording():
        wrap(dynamo.convert_frame.CatchErrorsWrapper, "__call__", convert_frame)
    dynamo.trace_rules.SKIP_DIRS.append(os.path.abspath(f"{__file__}/../../.."))  # Dynamo must not trace the hooks.
    dynamo.trace_rules._recompile_re()


def export(inner: Any, *args: Any, **kwargs: Any) -> Any:
    from .probe_frames import where_export_stopped

    with Call(TORCH, where_export_stopped):
        return inner(*args, **kwargs)


def generate_code(inner: Any, *args: Any, **kwargs: Any) -> Any:
    """A backward graph may get here after its back end has returned."""
    is_late = not isinstance(current(), Compiling)
    reach("lowered")
    code = inner(*args, **kwargs)
    reach("generated")
    if is_late:
        reach("compiled")
    return code


def split_graph(inner: Any, optimiser: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
    back_end = optimiser.backend_compile_fn
    for name in ("_torchdynamo_orig_backend", "_torchdynamo_orig_callable"):
        back_end = getattr(back_end, name, back_end)
    return compile_graph(back_end, module, lambda: inner(optimiser, module, *args, **kwargs), is_split=True)


def watch_consumer(path: str, source: str, module: Any) -> None:
    def consume(inner: Any, *args: Any, **kwargs: Any) -> Any:
        if not args or isinstance(current(), Compiling):
            return inner(*args, **kwargs)
        graph = capture(getattr(args[0], "graph_module", None), None, compiler="export", consumer=source)
        return in_stages(graph, lambda: inner(*args, **kwargs))

    *owners, name = path.split(".")
    wrap(functools.reduce(getattr, owners, module), name, consume)


def capture(module: Any, back_end: Any, **fields: Any) -> Any:
    """Describe the graph now, since the back end may change it."""
    if is_recording():
        with guarded(), untraced():
            from .probe_capture import Captured

            return Captured(module, back_end, **fields)
    return None


def in_stages(graph: Any, compile: Callable[[], Any]) -> Any:
    reach("compiling")
    with Compiling(TORCH, lambda error: graph.programs(error) if graph else ()) as call, untraced():
        call.begin()
        compiled = compile()
    reach("compiled")
    return compiled


def compile_graph(back_end: Any, module: Any, compile: Callable[[], Any], is_split: bool = False) -> Any:
    if isinstance(current(), Compiling):
        return compile()
    if _INSTEAD.back_end == "dynamo":
        return module.forward
    if getattr(back_end, "compiler_name", "") == "inductor":
        reach("inductor")
    graph, comparison = capture(module, back_end, is_split=is_split), None
    if _COMPARE:
        with guarded():
            comparison = Comparison(module, _COMPARE.gradients, _COMPARE.tolerance)
    compiled = in_stages(graph, compile)
    if not (inspect.isroutine(compiled) or isinstance(compiled, torch.nn.Module)):
        return compiled  # Dynamo may ask more of such an object than to call it.
    running = Running(graph, compiled, comparison)
    run = running.followed() if graph else compiled
    return comparison.checked(run, running.report) if comparison else run


class Running:
    """Follows the calls of one compiled graph, and its backward passes."""

    def __init__(self, graph: Any, compiled: Any, comparison: Comparison | None) -> None:
        self.graph, self.compiled, self.comparison = graph, compiled, comparison
        self.count, self.has_gone_wrong = 0, False
        self.forward, self.backward = self.call(None, fails_running=True), self.call(None, use="backward")

    def call(self, inputs: Any, **changes: Any) -> Call:
        return Call(TORCH, lambda error: self.graph.programs(error, inputs, **changes))

    def followed(self) -> Any:
        def run(*arguments: Any) -> Any:
            self.count += 1
            if _WATCH and _WATCH.before_each_call:
                self.forward.discard()
                self.forward = self.call(arguments, fails_running=True, calls=self.count)
            self.forward.begin()
            try:
                outputs = self.compiled(*arguments)
            except Exception as error:
                self.call(arguments, fails_running=True, calls=self.count).fail(error)
                raise
            finally:
                self.forward.end()
            with guarded():
                self.look_at(outputs, arguments)
            return outputs

        return functools.update_wrapper(run, self.compiled) if inspect.isfunction(self.compiled) else run

    def look_at(self, outputs: Any, arguments: Any) -> None:
        tensors = [each for each in outputs or () if type(each) is torch.Tensor]
        if not getattr(torch._dynamo.config, "compiled_autograd", False):  # It would trace the hook.
            for step in {each.grad_fn for each in tensors if each.grad_fn}:
                step.register_prehook(self.enter_backward)
        # A live job must not wait for its GPU, nor read large outputs once more. Its loss is what shows a NaN.
        looked_at = (each for each in tensors if _WATCH or (each.is_cpu and each.numel() == 1))
        if not self.has_gone_wrong and any(map(_is_spoilt, looked_at)):
            self.has_gone_wrong = True
            self.graph.record_nonfinite(outputs, arguments, is_compared=self.comparison is not None)

    def enter_backward(self, _: Any) -> None:
        if torch.is_grad_enabled():
            _differentiated_twice[self] = None
        _in_backward[self] = None
        self.backward.begin()

    def report(self, finding: Finding, inputs: Any) -> None:
        verdict, has_gradients = finding.verdict, bool(self.comparison and self.comparison.has_gradients)
        Compared(verdict.kind, str(finding), verdict.differs, finding.is_exact, has_gradients).tell()
        if verdict.differs and self.graph:
            Call(TORCH, lambda _: self.graph.wrong_programs(finding, inputs)).fail(AssertionError(), is_silent=True)


_in_backward: dict[Running, None] = {}  # The backward pass that is under way has entered these graphs.
_differentiated_twice: dict[Running, None] = {}  # A second backward pass fails before it enters one of these.


def backward_pass(inner: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return inner(*args, **kwargs)
    except Exception as error:
        uses = [(each, "double backward") for each in reversed(_differentiated_twice)]
        uses += [(each, "backward") for each in reversed(_in_backward)]
        if uses:
            scripts = [functools.partial(each.graph.programs, use=use) for each, use in uses[:MOST_GRAPHS]]
            Call(TORCH, lambda error: [program for write in scripts for program in write(error)]).fail(error)
        raise
    finally:
        while _in_backward:
            _in_backward.popitem()[0].backward.end()


def _is_spoilt(tensor: Any) -> bool:
    """Masks hold infinities on purpose, but a loss does not."""
    if not tensor.is_floating_point() or tensor.layout != torch.strided or tensor.is_meta:
        return False
    return not math.isfinite(tensor.item()) if tensor.numel() == 1 else bool(tensor.isnan().any())
