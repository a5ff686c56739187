"""torch.compile and torch.export: their crashes, and results that differ from those of eager mode."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from reducer.contracts import (
    INPUT,
    PYTHON,
    Alternative,
    Case,
    Command,
    Culprit,
    DoesNotFail,
    Findings,
    Job,
    Observation,
    Plan,
    Program,
    ReducerError,
    Request,
    Rerun,
    Run,
    Signature,
)
from reducer.contracts.recording import recordings
from reducer.contracts.signature import difference
from reducer.contracts.tracing import Trace

from ..common import drivers, gpu
from ..common.command import starts_python
from ..common.drivers.hooks import Gpu, Reached, Used
from ..python.comparisons import (
    all_clear,
    difference_in,
    failing_graph,
    if_it_differs,
    is_check,
    shows_nan,
    unless_rounding,
)
from ..python.drivers.records import Compare, Compared
from ..python.oracle import Facts, PythonOracle, unwrapped, watching, with_variables
from ..python.probe import SPOOL_FOLDER, Probe
from ..python.programs import imports, is_recording, mentions
from ..python.trace import trace_of
from . import BACKEND, shared_setup, workarounds
from .drivers.records import OP_COUNTER, FindNonfinite, FindOp, Graph, HideGpu, Instead
from .drivers.replay import Replay

COMPARER, LOADER, SIDES = "compare_eager.py", "compile_exported.py", "compiled and eager"
TIMER = "time_eager.py"
_SURE_SIGNS = (b"torch.compile", b"_dynamo", b"_inductor", b"torch.export", b"onnx.export")
_EXPORTER_AT_FAULT = (
    "The written model differs under ONNX Runtime without its optimisers, and ONNX's own evaluator does not side with "
    "eager mode, so the exporter is at fault."
)
# torch.onnx.export imports these, which would be half of a small candidate's time.
_FOR_ONNX = ("onnxruntime", "onnxscript.function_libs.torch_lib.ops", "torch.onnx._internal.exporter._compat")
_ROUNDING = (
    "Its compiled graphs differ from eager mode by no more than rounding or other random numbers explain, so its own "
    "check is probably too strict."
)
# torch imports these during its first compilation, which would otherwise be a third of a small candidate's time.
_LOADED_LATE = (
    *(f"torch._dynamo.{name}" for name in ("backends.inductor", "repro.after_dynamo", "dce_extra_outputs")),
    *(f"torch._inductor.{name}" for name in ("compile_fx", "scheduler", "fx_passes.mkldnn_fusion")),
    *(f"torch._inductor.codegen.{name}" for name in ("cpp", "halide", "pallas", "cpp_wrapper_gpu", "wrapper_fxir")),
    *(f"torch.{name}" for name in ("export._trace", "distributed.tensor.experimental", "fx.experimental.validator")),
    "sympy.tensor.tensor",
)
# A training script may run for hours in eager mode. It has passed once it has outlived the input by this much.
OUTLIVES, OUTLIVES_SECONDS = 3, 10


class TorchOracle(PythonOracle):
    backend = BACKEND
    flags = ("tolerance", "slower")
    milestones = ("inductor", "compiling", "c++", "lowered", "generated", "compiled")
    trivial = "import torch\ntorch.compile(lambda x: x + 1)(torch.ones(8))\n"
    # Inductor would otherwise start a pool of compiler processes for every candidate.
    warm_env: ClassVar = {**PythonOracle.warm_env, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    warm_up = (
        *(f"import {name}" for name in _LOADED_LATE),
        "torch._dynamo.list_backends()",
        "torch._inductor.codecache.torch_key()",  # This hashes all of torch's source.
        "import torch._inductor.codegen.triton; torch._inductor.runtime.triton_compat.triton_key()",
        # This traces some 150 patterns. Before 2.11 it takes no device, and would start CUDA where there is a GPU.
        "from torch._inductor.fx_passes.joint_graph import lazy_init; lazy_init(torch.device('cpu'))",
        *([] if gpu.is_present() else ["torch.__version__ < (2, 11) and lazy_init()"]),
    )

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        if program.name.endswith(".pt2") or (mentions(program, b"torch") and mentions(program, *_SURE_SIGNS)):
            return 9 if request.options.target else 11  # Such a script may hold Triton kernels too.
        return 6 if "torch" in imports(program) and not request.options.target else 0

    def command(self, program: Program) -> Command:
        command = super().command(program)
        if program.name.endswith(".pt2") and not self.request.words:
            command = replace(command, words=(PYTHON, LOADER, INPUT), drivers=drivers.files(f"torch/{LOADER}"))
        options = self.request.options
        return (
            self._timing(command)
            if options.slower and not (options.against or self.request.against_python)
            else command
        )

    def script_command(self, command: Command) -> Command:
        plain = super().script_command(command)
        if TIMER in command.words:
            return self._timing(plain)
        return self._comparing(plain) if COMPARER in command.words else plain

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        """A program that asks whether there is a GPU can do without one."""
        needs_gpu = mentions(case.program, b"cuda") and not mentions(case.program, b"is_available")
        return replace(super().plain_job(case, python), gpu=needs_gpu)

    def preload(self, case: Case[Any]) -> Iterable[str]:
        """torch imports NumPy anyway. With equal lists, a script and its recording share their servers."""
        for_onnx = _FOR_ONNX if mentions(case.program, b"onnx.export") else ()
        return sorted({"numpy", *super().preload(case), *for_onnx})

    def probe(self, case: Case[Any], python: str | None = None) -> Probe:
        probe = super().probe(case, python)
        return replace(probe, files={**probe.files, **shared_setup.files()})

    def watching(self, case: Case[Any], gradients: bool = False) -> Probe:
        return super().watching(case).having(Compare(gradients, self.request.options.tolerance))

    def watched(self, first: Observation) -> Run:
        """Comparing gradients changes how the backward pass is compiled, so it waits until nothing else is wrong."""
        shared_setup.keep(run := super().watched(first))
        is_explained = difference_in(run) or (first.signature and recordings(run.files))
        is_open = not is_explained and (not first.signature or first.signature.kind == "mismatch")
        if is_open and any(each.has_gradients for each in Compared.all_in(run.records)):
            return self.ask(self.watching(first.case, gradients=True)(unwrapped(first.case)))
        return run

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        """A failed check of the program's own stands for a difference, whatever its words."""
        if not (found := super().read(run, found)) or not is_check(found) or found.kind == "mismatch":
            return found
        how = "absence" if found.message.startswith("None mismatch") else ""  # An edit has taken a result away.
        return replace(difference(SIDES, found.message), excerpt=found.excerpt, raised=found.raised, detail=how)

    def is_crash(self, signature: Signature) -> bool:
        """Any edit can break a program's own check, so that is no sign of a second bug."""
        return super().is_crash(signature) and not (signature.kind == "mismatch" and signature.raised)

    def diagnose(self, first: Observation, rerun: Rerun) -> Observation:
        case, signature, options = first.case, first.signature, self.request.options
        is_mismatch = signature is not None and signature.kind == "mismatch"
        if TIMER in case.command.words:
            return first
        if is_recording(case.program):
            return if_it_differs(first, self.watched(first)) if is_mismatch else first
        seen = super().diagnose(first, rerun)
        if seen is not first or case.command.wrapper or options.match or (signature and gpu.is_missed(signature)):
            return seen
        watched = self.watched(first)
        used = {each.oracle for each in Used.all_in(watched.records)}
        # A script may report a difference or a NaN in its own way, with any exception or with a bare exit status.
        is_own = not signature or is_mismatch or signature.origin.startswith("repro") or signature.kind == "diagnostic"
        if is_own and not difference_in(watched) and (found := self._first_nan(first, rerun)):
            return found
        if is_mismatch:
            # A check that fails without the compiler too belongs to another back end, if the program used one.
            other = min(used - {"torch"}, default=None if used else "python")
            is_ours = difference_in(watched) or not other or options.oracle
            if is_ours or ("torch" in used and self._passes_in_eager_mode(first)):
                return first
            return rerun.by(str(other))
        if difference_in(watched) and is_own and starts_python(case.command):
            note = "Each compiled graph is compared with eager mode, and one of them differs."
            return replace(rerun.under(self._comparing(case.command)), notes=(note,))
        if not signature and Compared.last_in(watched.records) and not options.tries:
            raise DoesNotFail(all_clear(watched, "eager mode"))
        if signature and (gpu.is_fault(signature) or (not used and _may_be_one_op(signature))):
            return self._as_one_op(first, signature, rerun) or first
        return first

    def _is_as_valid(self, recording: Observation, first: Observation) -> bool:
        """An op may refuse the values that the recording of a crash has made up."""
        is_crash = recording.signature and not recording.signature.is_comparison
        if not is_crash or recording.oracle != first.oracle or not _compiles(recording.case):
            return True
        return self._passes_in_eager_mode(recording) or not self._passes_in_eager_mode(first)

    def _first_nan(self, first: Observation, rerun: Rerun) -> Observation | None:
        """The hooks see only compiled graphs. A NaN that is made outside them takes a run in eager mode to find."""
        has_graphs = Reached.last_in(self.watched(first).records)
        if not first.signature:
            is_likely = shows_nan(first.run)
        else:
            is_likely = not has_graphs or not self._passes_in_eager_mode(first)
        if not is_likely or "torch" not in imports(first.case.program):
            return None
        run = self.run(self.watching(first.case).having(Instead("none"), FindNonfinite())(first.case))
        return self.recorded(first, [each for each in recordings(run.files) if each.is_suspect], rerun)

    def _as_one_op(self, first: Observation, signature: Signature, rerun: Rerun) -> Observation | None:
        def run(number: int) -> Run:
            return self.run(self.watching(first.case).having(Instead("none"), FindOp(number))(first.case))

        number = int.from_bytes(run(0).files.get(f"{SPOOL_FOLDER}/{OP_COUNTER}", b""), "little")
        found = recordings(run(number).files) if number else []
        return self.recorded(first, [replace(each, raised=signature.raised) for each in found], rerun)

    def plan(self, first: Observation) -> Plan[Facts]:
        plan = super().plan(first)
        facts, job, signature = plan.facts, plan.job, plan.target
        assert isinstance(job, Probe)
        if signature.kind == "nonfinite":
            return self.as_users_own(plan, "in eager mode")
        if signature.kind == "slow":  # A script that would do without a GPU may still use it, and must have it alone.
            return replace(plan, job=facts.probe, workers=1 if mentions(first.case.program, b"cuda") else None)
        opened = Gpu.last_in(facts.watched.records)
        if opened and not opened.peak and not mentions(first.case.program, b"cuda"):
            job = replace(job, needs_gpu=False).having(HideGpu())
        has_graphs, is_specific = Reached.last_in(facts.watched.records) is not None, signature.kind != "mismatch"
        if signature.kind == "mismatch" and difference_in(facts.watched):
            compare = Compare.last_in(facts.watched.records) or Compare()
            job, is_specific = job if COMPARER in first.case.command.words else job.having(compare), True
        elif signature.kind == "mismatch" and has_graphs and self._passes_in_eager_mode(first):
            # Where Dynamo alone shows the difference, candidates need no back end, and so no rounding can imitate it.
            is_specific = self.fails_alike(plan, self.run(job.having(Instead("dynamo"))(first.case)))
            job = job.having(Instead("dynamo")) if is_specific else job
        # Without a guilty graph, eager mode cannot tell the input's difference from a lost seed or tolerance.
        alternatives = [Alternative("in eager mode", self._eager(first), always=True, is_specific=is_specific)]
        if signature.is_weak and has_graphs and not _exports_onnx(facts.watched):
            lighter = facts.probe.having(Instead("aot_eager", _enough_seconds(first)))
            alternatives.append(Alternative('with backend="aot_eager"', lighter, is_specific=is_specific))
        found = None if COMPARER in first.case.command.words else failing_graph(facts.watched, Graph)
        facts = replace(facts, graph=Replay.whole(*found) if found else None)
        read = _unless_rounding_in_onnx if _exports_onnx(facts.watched) else unless_rounding
        return replace(plan, facts=facts, job=job, read=read, alternatives=tuple(alternatives))

    def trace(self, case: Case[Any], plan: Plan[Facts]) -> Trace:
        """Dynamo does not run the functions that it traces, so an eager run must show what they do."""
        if "from user code:" in plan.first.run.output and starts_python(case.command):
            return trace_of(self.run(watching(self._eager(plan.first))(case)))
        return super().trace(case, plan)

    def findings(self, case: Case[Any], plan: Plan[Facts]) -> Findings:
        usual, watched = super().findings(case, plan), plan.facts.watched
        if _exports_onnx(watched) and difference_in(watched):
            usual = replace(usual, facts=(*usual.facts, _EXPORTER_AT_FAULT))
        if not mentions(case.program, *_SURE_SIGNS, b".compile("):
            return usual
        eager = self.run(self._eager(plan.first)(unwrapped(case)))
        valid = None if eager.timed_out or eager.accident else eager.ok
        if valid is False:
            fault = "The result fails in eager mode too, so the compiler is not the cause."
            return replace(usual, input_valid=False, user_fault=fault)
        is_vague = plan.target.kind == "mismatch" and not plan.alternatives[0].is_specific
        if is_vague and Compared.last_in(watched.records):
            run = self.run(self.watching(case, gradients=True)(unwrapped(case)))
            if not difference_in(run) and not all(each.is_exact for each in Compared.all_in(run.records)):
                return replace(usual, input_valid=valid, user_fault=_ROUNDING)
        return replace(usual, input_valid=valid)

    def workarounds(self, plan: Plan[Any]) -> Iterator[Alternative]:
        yield self.varied("eager mode", with_variables(TORCHDYNAMO_DISABLE="1"))
        if _compiles(plan.first.case):
            for name, change in workarounds.changes():
                yield self.varied(name, partial(workarounds.varied, change=change))

    def culprit(self, case: Case[Any]) -> Culprit | None:
        def run(varied: Case[Any]) -> Run:
            shared_setup.keep(done := self.run(self.job(varied) if shared_setup.files() else self.watched_job(varied)))
            return done

        return workarounds.culprit(case, run) if _compiles(case) else None

    def _comparing(self, command: Command) -> Command:
        tolerance = self.request.options.tolerance
        words = (PYTHON, COMPARER, *([] if tolerance is None else [f"--tolerance={tolerance}"]), *command.words[1:])
        return replace(command, words=words, drivers={**command.drivers, **drivers.files(f"torch/{COMPARER}")})

    def _timing(self, command: Command) -> Command:
        if not starts_python(command):
            raise ReducerError("To time compiled graphs against eager mode, the command must be `python SCRIPT`.")
        words = (PYTHON, TIMER, f"{self.request.options.slower:g}", *command.words[1:])
        env = {**command.env, "OMP_WAIT_POLICY": "PASSIVE"}  # A thread that spins while it waits would count as work.
        return replace(command, words=words, env=env, drivers={**command.drivers, **drivers.files(f"torch/{TIMER}")})

    def _passes_in_eager_mode(self, seen: Observation) -> bool:
        return self.ask(self._eager(seen)(seen.case)).ok

    def _eager(self, first: Observation) -> Probe:
        is_ours = is_recording(first.case.program) and mentions(first.case.program, b"onnx.export")
        return super().probe(first.case).having(Instead("none", _enough_seconds(first), stands_in=is_ours))


def _enough_seconds(first: Observation) -> float | None:
    return None if first.run.timed_out else OUTLIVES * first.run.seconds + OUTLIVES_SECONDS


def _exports_onnx(watched: Run) -> bool:
    return Reached("onnx") in Reached.all_in(watched.records)


def _unless_rounding_in_onnx(run: Run, signature: Signature) -> Signature | None:
    named = replace(signature, summary="the results of torch.onnx.export differ from those of the model")
    return unless_rounding(run, named if is_check(signature) else signature)


def _compiles(case: Case[Any]) -> bool:
    return starts_python(case.command) and mentions(case.program, b"compile")


def _may_be_one_op(signature: Signature) -> bool:
    in_torch = signature.raised in ("RuntimeError", "IndexError", "NotImplementedError", "AcceleratorError")
    return in_torch or signature.kind in ("signal", "assertion")
