"""Hooks in torch.compile and torch.export. They tell the oracle which graphs were compiled and what became of each.

Settings:
- `eager` switches the compilers off, and `back_end` replaces the program's choice of back end.
- `compare` is "values" or "gradients", and compares each graph with eager mode. `fatal` ends the run at a difference.
- `skip` names a stage: "compiling", "generating" (code) or "building" (it). A graph that gets there runs eagerly.
  An exported program cannot, so with `skip_exported` it ends the run as a pass.
- `record_from` records the values of each call of a graph before it runs, from the call with that number on.
- `no_gpu` hides the machine's GPU from a program that keeps nothing on it.
- `enough` ends the run as a pass after that many seconds.
- `most_parameters`, `no_inductor` and `no_cpp` refuse a run that would be far dearer than that of the input.
- `builds` shares Inductor's set-up (see probe_setup.py), and `op` looks for a failing op (see probe_op.py).
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import math
import os
import sys
import threading
from typing import TYPE_CHECKING, Any, Callable, Iterator

import torch
import torch._dynamo

from .compare_eager import (
    Comparison,
    Difference,
    around_back_ends,
    copies,
    fail,
    flattened,
    tell,
    unless_impossible,
    unnoticed,
)

if TYPE_CHECKING:
    from ...python.drivers.probe import Probe

EXPORT_DOOR = (
    "import torch\ntorch.export.export($receiver, ($arguments))",
    "import torch\nclass Model(torch.nn.Module):\n    def forward(self, $parameters):\n        return $call\n"
    # Set in this way, a part can later become a plain function.
    "model = Model()\nfor at, part in enumerate([$modules]):\n    setattr(model, f'part{at}', part)\n"
    "torch.export.export(model, ($arguments))",
)


class PastTheFailure(BaseException):
    """This is no `Exception`, so that Inductor does not report it as an error of its own."""


@contextlib.contextmanager
def if_it_fits(purpose: str) -> Iterator[None]:
    """The hooks use torch's internals. One that does not fit this release is left out, and the user is told."""
    try:
        yield
    except Exception as error:
        tell("misfit", purpose=purpose, why=type(error).__name__)


def install(probe: Probe) -> None:
    settings = probe.settings
    if settings.get("enough"):
        timer = threading.Timer(settings["enough"], os._exit, [0])
        timer.daemon = True
        timer.start()
    if settings.get("eager") or "op" in settings:
        switch_compilers_off(settings.get("eager", False))
        if "op" in settings:
            from . import probe_op

            probe_op.install(settings["op"])
        return
    if settings.get("no_gpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if settings.get("back_end"):
        os.environ["TORCH_BISECT_BACKEND"] = settings["back_end"]
        with if_it_fits("trying another back end"):
            from torch._inductor import compiler_bisector

            compiler_bisector.get_env_val.cache_clear()
    if "record_from" in settings:
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"  # A kernel's fault would otherwise surface after its graph has ended.
    if "builds" in settings:
        with if_it_fits("sharing Inductor's set-up between runs"):
            from . import probe_setup

            probe_setup.share(settings["builds"])
    if settings.get("no_cpp"):
        with if_it_fits("sharing Inductor's set-up between runs"):
            from torch._inductor.cpu_vec_isa import VecISA

            VecISA.check_build = lambda *_: refuse("The input fails without the C++ compiler.")
    with if_it_fits("watching the size of the model"):
        count_parameters(settings.get("most_parameters"), probe.tracing)
    with if_it_fits("capturing graphs"):
        Watcher(probe).install()
    if probe.tracing:
        with if_it_fits("hiding the tracer from Dynamo"):
            torch._dynamo.trace_rules.SKIP_DIRS.append(os.path.abspath(f"{__file__}/../../.."))
            torch._dynamo.trace_rules._recompile_re()


def switch_compilers_off(with_export: bool) -> None:
    def only_run(module: Any, args: Any = (), kwargs: Any = None, **_: Any) -> None:
        module(*args, **kwargs or {})
        os._exit(0)  # The rest of the program needs an exported program, and there is none.

    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    torch._dynamo.config.disable = True
    if with_export:
        torch.export.export = only_run


def refuse(why: str) -> None:
    print(why, file=sys.stderr, flush=True)
    os._exit(2)


def count_parameters(most: int | None, telling: bool) -> None:
    """An edit that drops `hidden_size=32` can make a model of billions of parameters, and each run a slow one."""
    total = told = 0

    def registered(module: Any, name: str, parameter: Any) -> None:
        nonlocal total, told
        if type(parameter) is torch.nn.Parameter:
            total += parameter.numel()
        if most and total > most:
            refuse("The model has grown far beyond that of the input.")
        if telling and total > told:
            told = 2 * total
            tell("parameters", at_most=told)

    torch.nn.modules.module.register_module_parameter_registration_hook(registered)


class Watcher:
    def __init__(self, probe: Probe) -> None:
        self.probe, self.settings, self.numbers = probe, probe.settings, itertools.count()
        self.last: tuple[int, str] | None = None
        self.differs, self.calls = False, itertools.count()
        # These two are set while a back end is at work. A backward graph that is compiled later has neither.
        self.compiling: int | None = None
        self.skipped: str | None = None
        self.start: dict[str, str] = {}

    def install(self) -> None:
        tracing, skips = self.probe.tracing, self.settings.get("skip")
        if tracing:
            from .probe_settings import configuration

            self.start = configuration()
            torch.cuda._lazy_call(lambda: tell("gpu"))  # This runs when the program first uses a GPU.
        around_back_ends(self.compile)
        if self.settings.get("compare"):
            tell("comparing")
        for is_wanted, watch, purpose in (
            (tracing or skips, self.watch_lowering, "following Inductor's stages"),
            (tracing or (skips and self.settings.get("skip_exported")), self.watch_doors, "capturing exported graphs"),
            (tracing, self.watch_export, "following torch.export"),
            (tracing, self.watch_dynamo, "following Dynamo"),
        ):
            if is_wanted:
                with if_it_fits(purpose):
                    watch()

    def reach(self, number: int, stage: str) -> None:
        if self.probe.tracing and self.last != (number, stage):
            self.last = number, stage
            tell("stage", number=number, stage=stage)
            if torch.cuda.is_initialized():
                tell("gpu", peak=torch.cuda.max_memory_reserved(), total=torch.cuda.mem_get_info()[1])

    def go_on_to(self, stage: str) -> None:
        if self.skipped == stage:
            raise PastTheFailure
        if self.compiling is not None:
            self.reach(self.compiling, stage)

    def in_stages(self, number: int, compile: Callable[[], Any]) -> Any:
        outer = self.compiling, self.skipped
        self.reach(number, "compiling")
        self.compiling, self.skipped = number, self.settings.get("skip")
        try:
            with self.blaming():
                compiled = compile()
        finally:
            self.compiling, self.skipped = outer
        self.reach(number, "compiled")
        return compiled

    @contextlib.contextmanager
    def blaming(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.probe.tracing:
                with if_it_fits("finding the node at fault"):
                    from .probe_graph import blamed

                    tell("blamed", origins=blamed(error))
            raise

    def watch_lowering(self) -> None:
        """A backward graph is compiled after the back end has returned, so these steps need their own watch."""
        from torch._inductor.graph import GraphLowering

        run, codegen = GraphLowering.run, GraphLowering.codegen

        def lowered(*args: Any, **kwargs: Any) -> Any:
            with self.blaming():
                return run(*args, **kwargs)

        def generated(*args: Any, **kwargs: Any) -> Any:
            self.go_on_to("generating")
            with self.blaming():
                code = codegen(*args, **kwargs)
            self.go_on_to("building")
            return code

        GraphLowering.run, GraphLowering.codegen = lowered, generated

    def describe(self, number: int, module: Any, back_end: Any = None, **more: Any) -> dict[str, Any] | None:
        if not self.probe.tracing:
            return None
        with if_it_fits("writing a graph as source"):
            from . import probe_graph, probe_settings

            options = probe_settings.compile_options(back_end) if back_end else {}
            graph = {**probe_graph.describe(flattened(module).graph), "number": number, "options": options, **more}
            graph["settings"] += probe_settings.settings_since(self.start)
            graph["contexts"] = probe_settings.contexts()
            tell("graph", **graph)
            return graph
        return None

    def compile(self, back_end: Any, module: Any, inputs: Any, compile: Callable[[], Any]) -> Any:
        if back_end.compiler_name == "inductor":
            tell("inductor")
            if self.settings.get("no_inductor"):
                refuse("The input fails without Inductor.")
        if self.settings.get("skip") == "compiling":
            return module.forward
        number, comparison = next(self.numbers), None
        with self.probe.untraced():
            graph = self.describe(number, module, back_end)
            if self.settings.get("compare"):
                with unless_impossible():
                    gradients = self.settings["compare"] == "gradients"
                    comparison = Comparison(module, gradients, self.settings.get("tolerance"))
            try:
                compiled = self.in_stages(number, compile)
            except PastTheFailure:
                module.recompile()
                return module.forward

        def record(inputs: Any) -> None:
            if graph and comparison:
                from .probe_graph import Recording

                Recording(comparison.module, graph).record(inputs)
                tell("graph", **graph)

        def report(difference: Difference, inputs: Any) -> None:
            if not self.differs:
                self.differs = True
                record(inputs)
                tell(
                    "graph difference",
                    number=number,
                    part=difference.part,
                    nodes=difference.nodes,
                    detail=str(difference),
                )
            if self.settings.get("fatal"):
                fail(difference, inputs)

        compiled = self.followed(number, compiled, record) if self.probe.tracing else compiled
        return comparison.checked(compiled, report) if comparison else compiled

    def followed(self, number: int, compiled: Any, record: Callable[[Any], None]) -> Any:
        def in_backward(gradients: Any) -> None:
            self.reach(number, "double backward" if torch.is_grad_enabled() else "backward")

        def call(*arguments: Any) -> Any:
            if next(self.calls) >= self.settings.get("record_from", math.inf):
                with contextlib.suppress(Exception), unnoticed(torch.is_grad_enabled()):
                    record(arguments)
            self.reach(number, "running")
            try:
                outputs = compiled(*arguments)
            except Exception:
                with contextlib.suppress(Exception):
                    record(copies(arguments))
                raise
            self.reach(number, "ran")
            if not getattr(torch._dynamo.config, "compiled_autograd", False):  # It would trace the hook.
                for step in {output.grad_fn for output in outputs if getattr(output, "grad_fn", None)}:
                    step.register_prehook(in_backward)
            return outputs

        return call

    def watch_dynamo(self) -> None:
        from .probe_settings import contexts, settings_since

        trace = torch._dynamo.convert_frame._compile
        signature = inspect.signature(trace)

        def tracing(*args: Any, **kwargs: Any) -> Any:
            try:
                with self.probe.untraced():
                    return trace(*args, **kwargs)
            except Exception:
                with if_it_fits("tracing a function as the program did"):
                    fullgraph = bool(signature.bind(*args, **kwargs).arguments["one_graph"])
                    settings = settings_since(self.start)
                    tell("dynamo stopped", settings=settings, contexts=contexts(), fullgraph=fullgraph)
                raise

        torch._dynamo.convert_frame._compile = tracing

    def watch_export(self) -> None:
        export = torch.export.export

        @functools.wraps(export)
        def exporting(*args: Any, **kwargs: Any) -> Any:
            self.probe.door = EXPORT_DOOR
            try:
                return export(*args, **kwargs)
            finally:
                self.probe.door = None

        torch.export.export = exporting

    def watch_doors(self) -> None:
        self.watch_door(torch.export.ExportedProgram, "run_decompositions", "{}.run_decompositions()")
        self.watch_door(torch.export, "save", 'torch.export.save({}, "model.pt2")')
        self.watch_door(torch._inductor, "aoti_compile_and_package", "torch._inductor.aoti_compile_and_package({})")

    def watch_door(self, owner: Any, name: str, door: str) -> None:
        """Watch a function whose first argument is an exported program. `door` is the source of its call."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not args or self.compiling is not None:
                return original(*args, **kwargs)
            number = next(self.numbers)
            with self.probe.untraced():
                self.describe(number, args[0].graph_module, compiler="export", consumer=door)
                try:
                    return self.in_stages(number, lambda: original(*args, **kwargs))
                except PastTheFailure:
                    os._exit(0)

        setattr(owner, name, call)
