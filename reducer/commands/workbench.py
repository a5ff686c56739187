"""Puts together what every command needs: the program, its strategy and oracle, and the means to run it."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from importlib.util import find_spec
from typing import Any

import psutil

from .. import plugins
from ..contracts import Case, Command, Job, Options, Oracle, Program, ReducerError, Request, Strategy
from ..sandbox.executor import DEFAULT_TIMEOUT, Executor, Limits
from ..sandbox.local import LocalExecutor
from ..verdicts.calls import Calls
from ..verdicts.judge import Judge
from .request import size_in_bytes

MOST_DEFAULT_WORKERS = 16  # guesses further ahead than this rarely come true


@dataclass(frozen=True)
class Workbench:
    request: Request
    strategy_name: str
    strategy: Strategy
    oracle_name: str
    oracle: Oracle
    case: Case[Any]
    calls: Calls
    judge: Judge
    threads: ThreadPoolExecutor


@contextmanager
def workbench(
    request: Request,
    strategy_name: str | None = None,
    command: Command | None = None,
    extra_env: Mapping[str, str] | None = None,
) -> Iterator[Workbench]:
    """A stored bundle gives its strategy and command; a new input has them chosen."""
    executor = _executor(request.options)
    threads = ThreadPoolExecutor(2 * executor.width + 2)  # cancelled runs take a moment to leave
    try:
        if not command:  # workers start while a new input is read; most commands on a bundle need only one
            executor.prepare(Job(("true",)))
        strategy_name, strategy = _strategy(request, strategy_name)
        program = strategy.load(request)
        implied = None if command or request.words else strategy.implied_command(program)
        if implied:
            request = replace(request, words=implied.words)
        oracle_name, kind = _oracle(request, program)
        calls = Calls(executor, request.options.timeout or DEFAULT_TIMEOUT)
        oracle = kind(request, calls.run)
        case = Case(program, command or oracle.command(program))
        case = case.with_command(env={**case.command.env, **(extra_env or {})})
        calls.hide(case.command.env)
        judge = Judge(oracle, calls)
        yield Workbench(request, strategy_name, strategy, oracle_name, oracle, case, calls, judge, threads)
    finally:
        executor.close()
        threads.shutdown(cancel_futures=True)


def _strategy(request: Request, name: str | None) -> tuple[str, Strategy]:
    known: dict[str, Strategy] = {key: kind() for key, kind in plugins.load("strategies").items()}
    if name and name not in known:
        raise ReducerError(f"This bundle needs the strategy {name!r}, which is not installed.")
    name = name or max(known, key=lambda key: known[key].claims(request))
    return name, known[name]


def _oracle(request: Request, program: Program) -> tuple[str, type[Oracle]]:
    known: dict[str, type[Oracle]] = plugins.load("oracles")
    name = request.options.oracle
    if not isinstance(name, str):
        scores = {key: kind.claims(request, program) for key, kind in known.items()}
        name = max(scores, key=scores.__getitem__)
        if not scores[name]:
            raise ReducerError(f"Nothing says how to run {request.input.name}; give the failing command after `--`.")
    if name not in known:
        raise ReducerError(f"There is no oracle {name!r}; choose from {', '.join(known)}.")
    for key in request.options.settings:
        if not any(fnmatch(key, pattern) for pattern in known[name].settings):
            takes = ", ".join(known[name].settings) or "no settings"
            raise ReducerError(f"--set {key} means nothing to the {name} oracle, which takes {takes}.")
    return name, known[name]


def _executor(options: Options) -> Executor:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    width = options.jobs or min(cores, MOST_DEFAULT_WORKERS)
    total = psutil.virtual_memory().total
    share = max(int(0.8 * total) // width, min(4 << 30, total // 2))
    writable = tuple(os.path.abspath(path) for path in options.writable)
    if missing := [path for path in writable if not os.path.exists(path)]:
        raise ReducerError(f"--writable {missing[0]} does not exist.")
    memory = share if options.memory is None else size_in_bytes(options.memory)
    limits = Limits(memory, isolation=options.sandbox, writable=writable)
    if options.ray:
        if not find_spec("ray"):
            raise ReducerError("--ray needs Ray; install the `ray` extra, here and on each node.")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        from ..sandbox.cluster import RayExecutor

        return RayExecutor(options.ray, options.jobs, limits)
    return LocalExecutor(width, limits)
