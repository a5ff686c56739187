"""The engine alone, with runs that have ended as soon as they are started."""

from concurrent.futures import Future
from types import SimpleNamespace

from reducer.strategies.text import LINES, Text

from reducer.contracts import Case, Command, Pass
from reducer.search.engine import Engine
from reducer.verdicts.judge import Outcome


def candidates_built(width):
    built, cache = [], {}
    lines = Text("".join(f"line{n}\n" for n in range(200)), ".txt")
    host = SimpleNamespace(best=Case(lines, Command(())), faults={}, seconds_left=lambda: 1, at_work=lambda name: None)
    host.accept = lambda name, case, outcome: setattr(host, "best", case)

    def submit(_, case, name, cancel):
        cache[case.digest] = Outcome("same" if "line77\n" in case.program.text else "passes")
        future = Future()
        future.set_result(cache[case.digest])
        return future

    def apply(case, edits, session):
        built.append(edits)
        return LINES.apply(case, edits, session)

    judge = SimpleNamespace(cache=cache, judge=None)
    Engine(host, judge, SimpleNamespace(submit=submit), width).run([Pass("lines", LINES.edits, apply)])
    assert host.best.program.text == "line77\n"
    return len(built)


def test_no_guess_is_built_while_an_answer_waits():
    assert candidates_built(16) == candidates_built(1)
