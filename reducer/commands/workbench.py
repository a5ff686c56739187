"""Puts together what every command needs: the program, its strategy and oracle, and the means to run it."""

import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from .. import plugins
from ..bundle.folder import write
from ..contracts import (
    INPUT,
    Case,
    Command,
    DoesNotFail,
    Files,
    Job,
    Options,
    Oracle,
    Program,
    ReducerError,
    Request,
    Run,
    Strategy,
)
from ..contracts.options import AGAINST_PYTHON, PARTICULAR, search_path
from ..sandbox.executor import DEFAULT_TIMEOUT, Executor, Limits
from ..sandbox.local import LocalExecutor
from ..verdicts import baseline
from ..verdicts.calls import Calls
from ..verdicts.criteria import Criterion, Pattern, Wrapper
from ..verdicts.judge import Judge, Way
from .request import size_in_bytes

MOST_DEFAULT_WORKERS = 16  # Guesses further ahead than this rarely come true.
MOST_RESTARTS = 50


@dataclass(frozen=True)
class Choices:
    """The plug-ins at work, by their entry-point names. A bundle stores them."""

    strategy: str
    oracle: str
    wrapper: str | None = None  # The oracle whose script is the criterion.


class Workbench:
    def __init__(
        self,
        request: Request,
        choices: Choices,
        strategy: Strategy,
        program: Program,
        stored: Command | None,
        calls: Calls,
        threads: ThreadPoolExecutor,
        scratch: Path,
        extra_env: Mapping[str, str],
    ) -> None:
        self.strategy, self.calls, self.threads, self.scratch = strategy, calls, threads, scratch
        self.notes: list[str] = []
        self._is_new, self._extra_env = stored is None, extra_env
        self._use(choices, request)
        self.case = Case(program, stored) if stored else self._starting(program, self.oracle.command(program))
        calls.hide(self.case.command.env)

    @property
    def request(self) -> Request:
        return self.oracle.request

    def establish(self, limit: float = math.inf, searching: bool = False) -> tuple[Judge, Run]:
        """Run the input. A back end that then knows a better way to run it gets its way."""
        seen: dict[str, tuple[Run, Way]] = {}
        for _ in range(MOST_RESTARTS):
            parts = self.case, self.strategy, self.oracle, self.criterion, self.calls, self.threads
            if self.case.digest not in seen:
                seen[self.case.digest] = baseline.first_run(*parts, limit, searching)
            run, way = seen[self.case.digest]
            restart = self.oracle.reconsider(self.case, self.criterion.read(run), run) if self._is_new else None
            if not restart:
                return baseline.establish(*parts, run, way)
            if restart.oracle:
                self._use(replace(self.choices, oracle=restart.oracle), self.request)
            program = self.case.program
            self.case = self._starting(program, restart.command or self.oracle.command(program))
            self.calls.hide(self.case.command.env)
            self.notes += filter(None, [restart.why])
        raise DoesNotFail(f"The input does not fail in any of {MOST_RESTARTS} ways; give the command after `--`.")

    def _use(self, choices: Choices, request: Request) -> None:
        self.choices, self.oracle = choices, _oracle(choices.oracle, request.options)(request, self.calls.run)
        self.criterion: Criterion = Criterion(self.oracle)
        if request.options.match:
            self.criterion = Pattern(self.oracle, request.options.match)
        if choices.wrapper:
            self.criterion = Wrapper(plugins.load("oracles")[choices.wrapper](request, self.calls.run))
        for flag in PARTICULAR if self._is_new else ():
            if getattr(request.options, flag) and flag not in (*self.oracle.flags, *self.strategy.flags):
                raise ReducerError(
                    f"--{flag} means nothing to the {choices.oracle} back end; leave it out, or choose with --oracle."
                )

    def _starting(self, program: Program, command: Command) -> Case[Any]:
        command = self.criterion.applied_to(command, program)
        return Case(program, replace(command, env={**command.env, **self._extra_env}))

    def load(self, name: str, files: Files) -> Program:
        """Read a program from these files, as the strategy reads a bundle's reproducer."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for file, content in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            write(folder / file, content)
        options = replace(self.request.options, inputs=None)
        return self.strategy.load(replace(self.request, input=folder / name, options=options))

    def reread(self, program: Program) -> Program:
        return program if type(program) is type(self.case.program) else self.load(program.name, program.files)


@contextmanager
def workbench(
    request: Request, stored: tuple[Choices, Command] | None = None, extra_env: Mapping[str, str] | None = None
) -> Iterator[Workbench]:
    """A stored bundle gives its plug-ins and its command. For a new input they are chosen."""
    executor = _executor(request)
    threads = ThreadPoolExecutor(2 * executor.width + 4)  # Cancelled runs take a moment to leave.
    scratch = tempfile.TemporaryDirectory(prefix="reducer-")
    try:
        if not stored:  # The workers start while a new input is read. Most commands on a bundle need only one.
            executor.prepare(Job(("true",)))
        strategy_name, strategy = _strategy(request, stored[0].strategy if stored else None)
        program = strategy.load(request)
        choices, request = (stored[0], request) if stored else _choose(request, strategy_name, strategy, program)
        calls = Calls(executor, request.options.timeout or DEFAULT_TIMEOUT, search_path(request.python))
        command = stored[1] if stored else None
        yield Workbench(
            request, choices, strategy, program, command, calls, threads, Path(scratch.name), extra_env or {}
        )
    finally:
        executor.close()
        threads.shutdown(cancel_futures=True)
        scratch.cleanup()


def _strategy(request: Request, name: str | None) -> tuple[str, Strategy]:
    known: dict[str, Strategy] = {key: kind() for key, kind in plugins.load("strategies").items()}
    if name and name not in known:
        raise ReducerError(f"This bundle needs the strategy {name!r}, which is not installed.")
    name = name or max(known, key=lambda key: known[key].claims(request))
    return name, known[name]


def _choose(request: Request, strategy_name: str, strategy: Strategy, program: Program) -> tuple[Choices, Request]:
    """The back end that suits best. A test of the user's own wraps it if a command is known, or stands alone."""
    options = request.options
    if not request.words and (implied := strategy.implied_command(program)):
        request = replace(request, words=implied.words)
    wrapper = "script" if options.test else "callable" if callable(options.oracle) else None
    if wrapper and not (words := request.words or _tool_named_in(options.test)):
        return Choices(strategy_name, wrapper), request
    request = replace(request, words=words) if wrapper else request
    if isinstance(options.oracle, str) and options.oracle != wrapper:
        return Choices(strategy_name, options.oracle, wrapper), request
    scores = {name: kind.claims(request, program) for name, kind in plugins.load("oracles").items() if name != wrapper}
    if not any(scores.values()):
        raise ReducerError(f"Nothing says how to run {request.input.name}; give the failing command after `--`.")
    return Choices(strategy_name, max(scores, key=scores.__getitem__), wrapper), request


def _tool_named_in(test: str | Path | None) -> tuple[str, ...]:
    """The first tool of a back end that a test script calls. It can print the program in its other forms."""
    text = Path(test).read_text(errors="replace") if test and os.path.isfile(test) else ""
    tools = [re.compile(backend.tools) for backend in plugins.backends() if backend.tools]
    named = (word for word in re.findall(r"[\w./+-]+", text) if any(tool.fullmatch(Path(word).name) for tool in tools))
    return next(((word, INPUT) for word in named if not word.startswith(".") and shutil.which(word)), ())


def _oracle(name: str, options: Options) -> type[Oracle]:
    known: dict[str, type[Oracle]] = plugins.load("oracles")
    if name not in known:
        raise ReducerError(f"There is no oracle {name!r}; choose from {', '.join(known)}.")
    for key in options.settings:
        if not any(fnmatch(key, pattern) for pattern in known[name].settings):
            takes = ", ".join(known[name].settings) or "no settings"
            raise ReducerError(f"--set {key} means nothing to the {name} oracle, which takes {takes}.")
    return known[name]


def _executor(request: Request) -> Executor:
    options = request.options
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    width = options.jobs or min(cores, MOST_DEFAULT_WORKERS)
    total = psutil.virtual_memory().total
    share = max(int(0.8 * total) // width, min(4 << 30, total // 2))
    writable = tuple(os.path.abspath(path) for path in options.writable)
    if missing := [path for path in writable if not os.path.exists(path)]:
        raise ReducerError(f"--writable {missing[0]} does not exist.")
    memory = share if options.memory is None else size_in_bytes(options.memory)
    caches = tuple(name for backend in plugins.backends() for name in backend.caches)
    variables = {**plugins.fixed_variables(), "PATH": search_path(request.python)}
    variables |= {AGAINST_PYTHON: request.against_python} if request.against_python else {}
    limits = Limits(memory, isolation=options.sandbox, writable=writable, caches=caches, variables=variables)
    if options.ray:
        if not find_spec("ray"):
            raise ReducerError("--ray needs Ray; install the `ray` extra, here and on each node.")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        from ..sandbox.cluster import RayExecutor

        return RayExecutor(options.ray, options.jobs, limits)
    return LocalExecutor(width, limits)
