"""torch.compile and torch.export: their crashes, and results that differ from those of eager mode."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile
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
    Plan,
    Program,
    Request,
    Run,
    Runner,
    Signature,
    Variant,
    matches,
)
from reducer.contracts.graphs import Graph
from reducer.contracts.signature import difference
from reducer.contracts.tracing import Call, Trace

from ..common import drivers, gpu
from ..common.command import starts_python
from ..common.legacy import Restart
from ..python.journal import Journal
from ..python.oracle import PythonOracle, imports, sources
from . import BACKEND, launchers, shared_setup, workarounds
from .events import VALUES, Events

COMPARER, LOADER, OP_COUNTER = "compare_eager.py", "compile_exported.py", "reducer_op"
SIDES, TOLERANCE = "compiled and eager", "--tolerance="
_SURE_SIGNS = (b"torch.compile", b"_dynamo", b"_inductor", b"torch.export")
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
# A graph that gets past the stage where the input failed is run in eager mode, because the rest is the dear part.
_SKIPPED_AFTER = {"compiling": "generating", "generating": "building"}
# A training script may run for hours in eager mode. It has passed once it has outlived the input by this much.
OUTLIVES, OUTLIVES_SECONDS = 3, 10
FRAMES = ((0, 1), (1, 4), (4, 7), (7, 12))  # These frames are lifted together. The innermost is number 0.
LAST_CALLS = 8  # A fault on a GPU may come to light some calls after the one that caused it.
FIRST_WORDS = 24  # So many characters of a message show whether a lifted function is worth a verdict.
GROWTH, GROWTH_PARAMETERS = 4, 1 << 22  # A candidate's model may be this much larger than the input's.


class TorchOracle(PythonOracle):
    backend = BACKEND
    flags = ("tolerance",)
    hooks = (
        *(f"torch/probe_{name}" for name in ("torch", "graph", "calls", "settings", "tensors", "setup", "op")),
        "torch/compare_eager",
    )
    entries = ("torch/__init__.py:compile", "torch/export/__init__.py:export")
    # Inductor would otherwise start a pool of compiler processes for every candidate.
    warm_env: ClassVar = {**PythonOracle.warm_env, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    warm_up = (
        *(f"import {name}" for name in _LOADED_LATE),
        "torch._dynamo.list_backends()",
        "torch._inductor.codecache.torch_key()",  # This hashes all of torch's source.
        "import torch._inductor.codegen.triton; torch._inductor.runtime.triton_compat.triton_key()",
        # This traces some 150 patterns. Before 2.11 it takes no device, and would start CUDA where there is a GPU.
        "from torch._inductor.fx_passes.joint_graph import lazy_init; lazy_init(torch.device('cpu'))",
        *["torch.__version__ < (2, 11) and lazy_init()"] * (not gpu.is_present()),
    )

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self.always["tolerance"] = request.options.tolerance
        self.always["frames"] = FRAMES[0]
        self._setup = shared_setup.SharedSetup()
        self._input: tuple[str, Events, Signature] | None = None  # Its digest, its watched run and its failure.
        self._launched: tuple[Command, Signature] | None = None  # The launcher's command, while one process is tried.
        self._compared: dict[str, Any] = {}  # With these settings a candidate shows the difference that the input has.
        self._shortcuts: dict[str, Any] = {}
        self._enough_seconds: float | None = None
        self._passes_eagerly = ""  # The digest of an input that is known to.
        self._fails_eagerly = self._restarted = False

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        texts = [text for text in sources(program) if b"torch" in text]
        if program.name.endswith(".pt2") or any(sign in text for text in texts for sign in _SURE_SIGNS):
            return 9 if request.options.target else 11  # Such a script may hold Triton kernels too.
        is_likely = launchers.is_launcher(request.words) or "torch" in imports(program)
        return 6 if is_likely and not request.options.target else 0

    def command(self, program: Program) -> Command:
        command = super().command(program)
        if program.name.endswith(".pt2") and not self.request.words:
            return replace(command, words=(PYTHON, LOADER, INPUT), drivers={LOADER: drivers.source(f"torch/{LOADER}")})
        return command

    def graph_command(self, command: Command) -> Command:
        plain = self.script_command(command)
        files = {name: data for name, data in plain.drivers.items() if name not in (COMPARER, LOADER)}
        return replace(plain, words=(PYTHON, INPUT), drivers=files, data={})

    def script_command(self, command: Command) -> Command:
        plain = super().script_command(command)
        return self._comparing(plain) if COMPARER in command.words else plain

    def warm_up_for(self, case: Case[Any]) -> Iterable[str]:
        """The first run waits for the warm-up, and most of that is for Inductor."""
        text = b"".join(sources(case.program))
        return ["import torch.export._trace"] if b"torch.export" in text and b"compile" not in text else self.warm_up

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        if self._input and self._input[1].run.records:
            needs_gpu = bool(self._input[1].run.told("gpu")) and not self._shortcuts.get("no_gpu")
        else:  # A program that asks whether there is a GPU can do without one.
            needs_gpu = any(b"cuda" in text and b"is_available" not in text for text in sources(case.program))
        return replace(super().plain_job(case, python), gpu=needs_gpu)

    def first_job(self, case: Case[Any]) -> Job:
        job = super().first_job(case) if sources(case.program) else self.probed(case, {"trace": True})
        if job.warm and self._restarted:  # A cold run has already been compared with a forked run of this program.
            return replace(job, warm=replace(job.warm, faithful=True))
        return job

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        return self.probed(case, {} if python else {**self._compared, **self._shortcuts, **self.strict}, python=python)

    def checked_values(self, case: Case[Any], **settings: Any) -> list[Any] | None:
        """Where the compiler causes the difference, eager mode is the better test, and the values may change."""
        return super().checked_values(case, **settings) if self._fails_eagerly else None

    def probed(
        self, case: Case[Any], settings: Mapping[str, Any], env: Mapping[str, str] = {}, python: str | None = None
    ) -> Job:
        setup = self._setup
        if not starts_python(case.command):
            return super().probed(case, settings, env, python)
        settings = {"compare": "values", **self._compared, **settings} if settings.get("trace") else dict(settings)
        _, script, *arguments = case.command.words
        if script == COMPARER:  # The probe makes the same comparison, and records more of it.
            own = list(takewhile(lambda word: word.startswith(TOLERANCE), arguments))
            settings |= {"compare": "gradients", "fatal": True}
            settings |= {"tolerance": float(own[-1].removeprefix(TOLERANCE))} if own else {}
            case = case.with_command(words=(PYTHON, *arguments[len(own) :]))
        compiles = not python and not settings.get("eager")
        learns = compiles and bool(settings.get("trace")) and not setup.files
        if learns or (compiles and setup.builds):
            settings["builds"] = None if learns else setup.builds
        job = super().probed(case, settings, env, python)
        wanted = (f"{VALUES}/*", OP_COUNTER, *[f"{shared_setup.FOLDER}/*"] * learns)
        collect = (*job.collect, *wanted) if settings.get("trace") or "op" in settings else job.collect
        return replace(job, files={**job.files, **setup.files} if compiles else job.files, collect=collect)

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        """A failed check of the program's own stands for a difference, whatever its words."""
        if not found or not found.is_own_check:
            return found
        if self._compared and run.told("comparing") and not run.told("graph difference"):
            return None  # The candidate's check is stricter than rounding allows, or it compares unlike things.
        differs = replace(difference(SIDES, found.message), excerpt=found.excerpt, raised=found.raised)
        return replace(differs, summary=found.summary, detail=found.cause) if self._fails_eagerly else differs

    def is_crash(self, signature: Signature) -> bool:
        """Any edit can break a program's own check, so that is no sign of a second bug."""
        return super().is_crash(signature) and not (signature.kind == "mismatch" and signature.raised)

    def reconsider(self, case: Case[Any], signature: Signature | None, run: Run) -> Restart | None:
        self._setup.learn(run)
        options, command = self.request.options, case.command
        if self._launched and command != self._launched[0]:
            launched, wanted = self._launched
            if not (signature and matches(signature, wanted, "release")):
                return Restart("One plain process does not fail alike, so the launcher stays.", command=launched)
        elif signature and not (self._launched or options.keep_command) and (one := launchers.as_one_process(command)):
            self._launched = command, signature
            return Restart(command=one)
        if restart := super().reconsider(case, signature, run):
            return restart
        if command.wrapper or options.match or (signature and gpu.is_missed(signature)):
            return None
        events, can_compare = Events(run), starts_python(command) and COMPARER not in command.words
        if signature and signature.kind == "mismatch":
            return None if events.difference or COMPARER in command.words else self._unless_eager_passes(case, run)
        # A script may report a difference in its own way, with any exception or with a bare exit status.
        is_own = signature and (signature.origin.startswith("repro") or signature.kind == "diagnostic")
        if can_compare and (
            (events.difference and (is_own or not signature)) or (events.has_gradients and not signature)
        ):
            why = "Each compiled graph is compared with eager mode, and one of them differs."
            self._restarted = True
            return Restart(why, command=self._comparing(command))
        if not signature and events.stages and not options.tries:
            raise DoesNotFail(_healthy(run))
        return None

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        events = Events(run)
        if signature.kind != "hang":
            self._enough_seconds = OUTLIVES * run.seconds + OUTLIVES_SECONDS
        if signature.kind == "mismatch" and not events.difference and events.has_gradients:
            events = self._events(case, compare="gradients")
        if signature.kind == "mismatch" and events.difference:
            self._compared = {"compare": "gradients" if events.difference["part"] == "gradient" else "values"}
        self._setup.learn(run)
        self._input = case.digest, events, signature
        if signature.kind == "mismatch" and events.stages and not (events.difference or self._fails_eagerly):
            # Where Dynamo alone shows the difference, candidates need no back end, and so no rounding can imitate it.
            alone = self.run(self.probed(case, {"skip": "compiling"}))
            self._shortcuts = {"skip": "compiling"} if self.ends_alike(alone) else {}

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        # Without a guilty graph, eager mode cannot tell the input's difference from a lost seed or tolerance.
        is_specific = signature.kind != "mismatch" or bool(self._compared or self._shortcuts.get("skip"))
        yield Alternative("in eager mode", self._eager, True, self._passes_eagerly == case.digest, is_specific)
        if signature.is_weak and starts_python(case.command) and self._input and self._input[1].stages:
            yield Alternative('with backend="aot_eager"', self._without_inductor, is_specific=is_specific)

    def most_workers(self) -> int | None:
        seen = [told for told in (self._input[1].run.told("gpu") if self._input else ()) if "peak" in told]
        return max(1, seen[-1]["total"] // (seen[-1]["peak"] + 2 * gpu.CONTEXT_BYTES)) if seen else None

    def graphs(self, case: Case[Any]) -> Iterator[Graph]:
        if not self._input or not starts_python(case.command):
            return
        digest, events, signature = self._input
        if case.digest != digest or not events.run.records:
            events = self._events(case)
        if case.digest == digest:
            self._take_shortcuts(case, events, signature)
        if signature.kind == "mismatch":
            yield from events.wrong_graph()
            return
        if events.calls and not events.is_compiling and (signature.kind == "signal" or gpu.is_fault(signature)):
            # Such a crash leaves no values behind, so they are recorded before each of the last calls.
            events = self._events(case, record_from=events.calls - LAST_CALLS)
        yield from events.failing_graphs()
        if gpu.is_fault(signature) or (not events.stages and not events.is_in_dynamo and _may_be_one_op(signature)):
            counter = self.run(self.probed(case, {"op": 0})).files.get(OP_COUNTER, b"")
            if number := int.from_bytes(counter, "little"):
                yield from Events(self.run(self.probed(case, {"op": number}))).lone_op()

    def trace(self, case: Case[Any]) -> Trace:
        """Lifts ever more of the failing stack, until a function fails alone. The outer ones are slow to lift."""
        if not self._input or not starts_python(case.command):
            return super().trace(case)
        digest, events, signature = self._input
        # Dynamo does not run the functions that it traces, so an eager run must show what they do.
        eagerly = partial(self.watch, case, eager=True, enough=self._enough_seconds)
        if case.digest != digest:
            return eagerly().trace() if events.is_in_dynamo else super().trace(case)
        trace, lifted = super().trace(case), list[Call]()
        functions = events.traced_functions() if events.is_in_dynamo else []
        for start, stop in FRAMES:
            if functions[start:stop]:
                lift = {"door": events.dynamo_doors(), "functions": functions[start:stop]}
                calls = eagerly(lift={**lift, "from_data": events.names_from_data() * (not start)}).trace().calls
            elif not functions and (not start or (self.first and self.first.every("frames left"))):
                calls = self.watch(case, frames=(start, stop - start)).trace().calls if start else trace.calls
            else:
                break
            new = [call for call in calls if not call.file and call not in lifted]
            lifted[:0] = new
            outputs = (self.run(self.job(self.script(case, call.code))).output for call in new)
            if any(signature.message[:FIRST_WORDS] in output for output in outputs):
                break
        return replace(trace, calls=tuple(dict.fromkeys((*lifted, *trace.calls))))

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        signature = plan.target
        told = self._input[1].run.told("misfit") if self._input else []
        notes = [f"This release of torch has no hook for {each['purpose']}, so the search was slower." for each in told]
        general = super().findings(case, plan)
        notes, facts = [*notes, *general.notes], list(general.facts)
        if self._input and (found := self._input[1].difference):
            facts.append(f"In the input, {found['detail']}.")
        valid = None
        if any(sign in text for text in sources(case.program) for sign in (*_SURE_SIGNS, b".compile(")):
            eager = self.run(self._eager(case))
            valid = None if eager.timed_out or eager.accident else eager.ok
        fault = "The result fails in eager mode too, so the compiler is not the cause." if valid is False else None
        if not fault and self._may_be_rounding(signature) and self._events(case, compare="gradients").is_rounded:
            fault = _ROUNDING
        return Findings(valid, fault, tuple(dict.fromkeys(notes)), facts=tuple(facts))

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        yield Variant("eager mode", case.with_command(env={**case.command.env, "TORCHDYNAMO_DISABLE": "1"}))
        if self._compiles(case):
            yield from workarounds.variants(case)

    def culprit(self, case: Case[Any]) -> Culprit | None:
        def run(varied: Case[Any]) -> Run:
            self._setup.learn(done := self.run(self.probed(varied, {"trace": not self._setup.files})))
            return done

        return workarounds.culprit(case, run) if self._compiles(case) else None

    def _may_be_rounding(self, signature: Signature) -> bool:
        """Whether the program's own check fails only with a back end, though no graph was found to be wrong."""
        has_graphs = bool(self._input and self._input[1].stages)
        return signature.kind == "mismatch" and has_graphs and not (self._compared or self._shortcuts.get("skip"))

    def _compiles(self, case: Case[Any]) -> bool:
        return starts_python(case.command) and any(b"compile" in text for text in sources(case.program))

    def _comparing(self, command: Command) -> Command:
        tolerance = self.request.options.tolerance
        words = (PYTHON, COMPARER, *[f"{TOLERANCE}{tolerance}"] * (tolerance is not None), *command.words[1:])
        return replace(command, words=words, drivers={**command.drivers, COMPARER: drivers.source(f"torch/{COMPARER}")})

    def _unless_eager_passes(self, case: Case[Any], run: Run) -> Restart | None:
        """A check that fails without the compiler too belongs to another back end, if the program used one."""
        self._enough_seconds = OUTLIVES * run.seconds + OUTLIVES_SECONDS
        used = {name for (name,) in Journal(run).every("used")}
        may_compile = "torch" in used or not starts_python(case.command)
        if may_compile and self.run(self._eager(case)).ok:
            self._passes_eagerly = case.digest
            return None
        self._fails_eagerly = True
        other = min(used - {"torch"}, default=None if may_compile else "python")
        return Restart(oracle=other) if other and not self.request.options.oracle else None

    def _take_shortcuts(self, case: Case[Any], events: Events, signature: Signature) -> None:
        if signature.kind != "mismatch":
            skip = "compiling" if events.is_in_dynamo else _SKIPPED_AFTER.get(events.stage)
            self._shortcuts = {"skip": skip} if skip else {}
            self._shortcuts["skip_exported"] = len({number for number, _ in events.stages}) == 1
        if events.stages and not events.run.told("inductor"):
            self._shortcuts["no_inductor"] = True
        if events.stages and not events.run.told("compiler probe") and not events.run.told("misfit"):
            self._shortcuts["no_cpp"] = True  # Each such candidate would pay for all of Inductor's set-up.
        if events.run.told("gpu") and not (events.uses_gpu or any(map(gpu.is_named, sources(case.program)))):
            self._shortcuts["no_gpu"] = True  # The driver starts one process at a time, and Dynamo would start it.
        if events.run.records:
            largest = max((told["at_most"] for told in events.run.told("parameters")), default=0)
            self._shortcuts["most_parameters"] = GROWTH * largest + GROWTH_PARAMETERS

    def _events(self, case: Case[Any], **settings: Any) -> Events:
        return Events(self.run(self.probed(case, {"trace": True, **settings})))

    def _eager(self, case: Case[Any]) -> Job:
        env = {} if starts_python(case.command) else {"TORCHDYNAMO_DISABLE": "1"}
        return self.probed(case, {"eager": True, "enough": self._enough_seconds}, env)

    def _without_inductor(self, case: Case[Any]) -> Job:
        return self.probed(case, {"back_end": "aot_eager", "enough": self._enough_seconds})


def _may_be_one_op(signature: Signature) -> bool:
    in_torch = signature.raised in ("RuntimeError", "IndexError", "NotImplementedError", "AcceleratorError")
    return in_torch or signature.kind in ("signal", "assertion")


def _healthy(run: Run) -> str:
    skipped = run.told("not compared")
    said = (
        f"The input does not fail, and {len(run.told('compared'))} calls of its compiled graphs agree with eager mode."
    )
    return f"{said} Another {len(skipped)} could not be compared ({skipped[0]['why']})." if skipped else said
