"""An oracle drives one back end. It turns a case into jobs, and never edits a program."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from .backend import Backend
from .case import Case, Command, Program
from .jobs import Job, Run, Runner
from .options import PARTICULAR, Request, search_path
from .signature import Signature
from .strategy import Variant


@dataclass(frozen=True)
class Findings:
    """What the back end can say about the finished result."""

    input_valid: bool | None = None
    user_fault: str | None = None  # This says why the result is probably no bug of the toolchain.
    notes: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()  # These lines give the versions of tools that are no Python packages.
    facts: tuple[str, ...] = ()  # Sentences for `issue.md`, such as the pass at fault or where the code came from.
    culprit: str | None = None  # The name alone of the pass or optimiser at fault, for the index of a triage.


@dataclass(frozen=True)
class Restart:
    """The input's first run showed a better way to run it."""

    why: str = ""  # A sentence for the user, if the change is worth one.
    oracle: str | None = None  # Another back end, by its entry-point name. By default this oracle goes on.
    command: Command | None = None  # By default the oracle's `command` is asked for it.


@dataclass(frozen=True)
class Lowered:
    """The same crash one level down, to be shrunk into `ir/`. That bundle may have a lower level in turn."""

    name: str  # The suffix of this file name picks the strategy.
    data: bytes
    options: Mapping[str, Any] = field(default_factory=dict)  # These are fields of Options, such as `target`.
    env: Mapping[str, str] = field(default_factory=dict)
    words: tuple[str, ...] = ()  # Its command, where its oracle cannot make one.


@dataclass(frozen=True)
class Culprit:
    """The stage of the compiler that is at fault."""

    name: str
    previous: str | None
    sentence: str
    files: Mapping[str, bytes] = field(default_factory=dict)  # One may be the program just before it.


@dataclass(frozen=True)
class Control:
    """A nearby setting in which the input passes, such as eager mode. Whatever cures the input must cure the result.

    The core tries it on the input, and drops it unless that passes. It is then run at checkpoints and on the result.
    Where it fails, the search goes back to the last case that passed it, and runs it on each later gain.
    """

    name: str  # It completes the sentence "The input and the result both pass ...".
    job: Callable[[Case[Any]], Job]  # A case passes if this job ends with status 0.
    always: bool = False  # Run it on every gain from the start, because it is cheap or most edits would break it.
    known_to_pass: bool = False  # The oracle has run it on the input already.
    vouches: bool = True  # It tells this bug from others, and does not merely show that the program is valid.


class Oracle(ABC):
    backend: ClassVar[Backend] = Backend()
    tracker: ClassVar[str | None] = None  # Where bug reports go, if not to the back end's tracker.
    settings: ClassVar[tuple[str, ...]] = ()  # It reads these keys of `--set`, which may be globs.
    # The particular options that it honours. With "against_python" it compares two toolchains itself.
    flags: ClassVar[tuple[str, ...]] = PARTICULAR

    def __init__(self, request: Request, run: Runner) -> None:
        self.request = request
        self.run = run  # The oracle asks the toolchain through this, which is sandboxed and counted.

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        """How well it suits: 0 not at all, 1 as any command, 10 as its own back end. The highest is used."""
        return 0

    @abstractmethod
    def command(self, program: Program) -> Command:
        """The command to start from. Not called when a bundle is resumed: its stored command is used."""

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        """Exactly what `run.sh` does."""
        argv = case.command.fill(case.program.name, python or self.request.python)
        tools = {"PATH": search_path(python)} if python else {}
        return Job(argv, case.files, {**case.command.env, **tools})

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        """The quickest run that gives the verdict of `plain_job`. Where the two disagree, the search goes plain."""
        return self.plain_job(case, python)

    def first_job(self, case: Case[Any]) -> Job:
        """The input's first run, which `reconsider` and `begin` get. It may watch the program as well."""
        return self.job(case)

    def reconsider(self, case: Case[Any], signature: Signature | None, run: Run) -> Restart | None:
        """Asked after a new input's first run, which may have passed. If the case stays the same, so does that run."""
        return None

    def guards(self, case: Case[Any]) -> Sequence[Job]:
        """Jobs that must all pass for a candidate that fails alike to count as valid. Run only on such a one."""
        return ()

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Control]:
        """Settings in which this input may pass. Asked once, after `begin`. Each costs a run of the input."""
        return ()

    def most_workers(self) -> int | None:
        """How many candidates may run at once, where they share something as small as one GPU's memory."""
        return None

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:  # noqa: B027
        """Learn from the input's own failure. Raise ReducerError where it is one of set-up and no crash."""

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        """The run's failure, given what the automatic signature found. None means that it passes."""
        return found

    def is_crash(self, signature: Signature) -> bool:
        """Whether another failure is a bug worth keeping under `other/`, and not the refusal of a broken candidate."""
        return signature.kind in ("assertion", "signal", "mismatch")

    def findings(self, case: Case[Any], signature: Signature) -> Findings:
        return Findings()

    def lower(self, case: Case[Any]) -> Lowered | None:
        return None

    def culprit(self, case: Case[Any]) -> Culprit | None:
        """The stage at fault, which `reducer bisect --passes` reports."""
        return None

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        """Neighbours that differ in an option or the target, for `reducer explain`."""
        return ()
