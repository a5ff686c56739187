"""Puts together what every command needs: the program, its strategy and oracle, and the means to run it."""

import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import plugins
from ..bundle.folder import write
from ..contracts import Case, Command, DoesNotFail, Files, Job, Program, Request, Run
from ..contracts.options import AGAINST_PYTHON, search_path
from ..sandbox.executor import DEFAULT_TIMEOUT, Executor
from ..verdicts.baseline import Baseline
from ..verdicts.calls import Calls
from ..verdicts.criteria import Criterion, Pattern, Wrapper
from ..verdicts.judge import Judge, Way
from . import side_files
from .choices import Choices, choose, oracle_named, refuse_ignored_flags, strategy_for
from .executors import make_executor

MOST_RESTARTS = 50


class Workbench:
    def __init__(
        self,
        request: Request,
        stored: tuple[Choices, Command] | None,
        extra_env: Mapping[str, str],
        executor: Executor,
        threads: ThreadPoolExecutor,
        stack: ExitStack,
    ) -> None:
        """A stored bundle gives its plug-ins and its command. For a new input they are chosen."""
        self.threads, self._stack, self.is_new, self._extra_env = threads, stack, not stored, extra_env
        self.notes: list[str] = []
        self._empty_runs: dict[tuple[str, Way], Future[Run]] = {}
        self.side_files: dict[str, Path] = {}
        self.calls = Calls(executor, request.options.timeout or DEFAULT_TIMEOUT)
        name, self.strategy = strategy_for(request, stored[0].strategy if stored else None)
        program = self.strategy.load(request)
        self._use(*((stored[0], request) if stored else choose(request, name, self.strategy, program)))
        self._start_from(program, stored[1] if stored else self.oracle.command(program))

    @property
    def request(self) -> Request:
        return self.oracle.request

    @cached_property
    def scratch(self) -> Path:
        """It is made only when needed, because nothing removes it after `kill -9`."""
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="reducer-")))

    def first_run(self, searching: bool = False, hasty: bool = False) -> tuple[Run, Way]:
        """Run the input. A back end that then knows a better way to run it gets its way."""
        seen: dict[str, tuple[Run, Way]] = {}
        for _ in range(MOST_RESTARTS):
            if self.case.digest not in seen:
                seen[self.case.digest] = self._baseline().first_run(searching, hasty)
            run, way = seen[self.case.digest]
            restart = self.oracle.reconsider(self.case, self.criterion.read(run), run) if self.is_new else None
            if not restart:
                if self.is_new:
                    refuse_ignored_flags(self.request.options, self.choices, self.strategy)
                return run, way
            if restart.oracle:
                self._use(replace(self.choices, oracle=restart.oracle), self.request)
            self._start_from(self.case.program, restart.command or self.oracle.command(self.case.program))
            self.notes += filter(None, [restart.why])
        raise DoesNotFail(f"The input does not fail in any of {MOST_RESTARTS} ways; give the command after `--`.")

    def establish(self, searching: bool = False) -> tuple[Judge, Run]:
        first = self.first_run(searching)
        return self._baseline().establish(*first)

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

    def _baseline(self) -> Baseline:
        parts = self.strategy, self.oracle, self.criterion, self.calls, self.threads
        return Baseline(self.case, *parts, self.is_new, self._empty_runs)

    def _use(self, choices: Choices, request: Request) -> None:
        self.choices, self.oracle = choices, oracle_named(choices.oracle, request.options)(request, self.calls.run)
        self.criterion: Criterion = Criterion(self.oracle)
        if request.options.match:
            self.criterion = Pattern(self.oracle, request.options.match)
        if choices.wrapper:
            self.criterion = Wrapper(plugins.load("oracles")[choices.wrapper](request, self.calls.run))
        self.calls.variables |= {"PATH": search_path(request.python), AGAINST_PYTHON: self.request.against_python}

    def _start_from(self, program: Program, command: Command) -> None:
        if self.is_new:
            command, source = self.criterion.applied_to(command, program), self.request.input
            texts = (content for content in program.files.values() if isinstance(content, bytes))
            found = side_files.gather(
                command.line, texts, [Path.cwd(), *[source.parent] * source.is_file()], self.request
            )
            self.side_files = {name: path for name, path in found.items() if name not in command.drivers}
            data = {**side_files.loaded(self.side_files), **command.data}
            command = replace(command, env={**command.env, **self._extra_env}, data=data)
        self.case: Case[Any] = Case(program, command)
        self.calls.variables = dict.fromkeys(command.env) | self.calls.variables


@contextmanager
def workbench(
    request: Request,
    stored: tuple[Choices, Command] | None = None,
    extra_env: Mapping[str, str] | None = None,
    executor: Executor | None = None,
) -> Iterator[Workbench]:
    """An `executor` that is given is shared with others, and stays open."""
    with ExitStack() as stack:
        runner = executor or make_executor(request.options)
        threads = ThreadPoolExecutor(2 * runner.width + 4)  # Cancelled runs take a moment to leave.
        stack.callback(threads.shutdown, cancel_futures=True)
        if not executor:
            stack.enter_context(closing(runner))
            if not stored:  # The workers start while a new input is read. Most commands on a bundle need only one.
                runner.prepare(Job(("true",)))
        bench = Workbench(request, stored, extra_env or {}, runner, threads, stack)
        stack.callback(bench.calls.ended.request)
        yield bench
