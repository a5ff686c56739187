"""Searches until the result is confirmed. Where it is not, the search goes on from the latest case that is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..bundle.report import share
from ..contracts import Alternative, DoesNotFail, Run
from ..diagnosis.workbench import Workbench
from ..search.session import ShrinkSession
from ..search.variables import VARIABLES
from ..verdicts.judge import Outage
from . import portable, stand_ins
from .confirm import ambient_variables, confirm, confirming_job, needed_variables
from .early import EarlyConfirmation
from .evidence import refuse_if_unproved


@dataclass
class Needs:
    """What the result takes from the user's machine."""

    variables: list[str] = field(default_factory=list)  # These secret ones are not in its command.
    files: dict[str, Path] = field(default_factory=dict)  # Where the files that were copied into it came from.


def search_and_confirm(
    bench: Workbench, session: ShrinkSession, needs: Needs, is_finished: bool, on_final: Callable[[], None]
) -> None:
    """`on_final` is called when the program will change no more, unless a check refuses it."""
    judge, early = session.judge, EarlyConfirmation(session)
    session.on_gain.append(early.on_gain)

    def shrink() -> None:
        bench.strategy.shrink(session)
        portable.pack(bench, session, needs.files)
        if portable.shrink_side_files(bench, session):
            session.restart()
            bench.strategy.shrink(session)
        if session.complete:  # Nothing of an unfinished result is shared.
            stand_ins.replace_private_values(bench, session)
        early.start()
        on_final()
        if session.seconds_left() > 0:
            judge.check_steadiness(session.best, session.run, aside=True, is_last=True)
        session.search([VARIABLES])
        for name, fault in session.faults.items():
            session.note(f"The pass {name!r} was switched off by a fault of reducer's own ({fault}).")

    while True:
        seemed_steady = judge.target.rate >= 1
        if not is_finished:
            session.audited(shrink)
            refuse_if_unproved(bench, session)
        session.at_work("confirmation")
        run, misses = confirm(session.best, judge, needs.variables, None if needs.variables else early.take())
        if not run and (needed := needed_variables(session.best, judge)):
            needs.variables = stand_ins.adopt_variables(needed, session)
            run, misses = confirm(session.best, judge, needs.variables)
        is_finished = False
        if seemed_steady and _proves_flaky(session, misses):
            _go_back_to_the_rate(session)
        elif run and not _fails_only_once(bench, session, run):
            session.run, session.confirmed = run, True
            return
        elif not run and judge.calls.out_of_time:
            session.note("The result did not fail in a cold run, and the budget left no time to go back.")
            session.complete = False
            return
        elif not run:
            is_finished = _go_back_to_confirmed(bench, session)


def _proves_flaky(session: ShrinkSession, misses: int) -> bool:
    judge = session.judge
    if session.signature.kind == "hang" or session.seconds_left() <= 0:
        return False
    if misses and judge.target.rate >= 1:
        judge.calls.tasks.complete(judge.measure_rate(session.best))
    return judge.target.rate < 1


def _go_back_to_the_rate(session: ShrinkSession) -> None:
    """While one run decided, good candidates were refused, and some that fail far more rarely may have been taken."""
    session.note(f"The failure shows in only {share(session.judge.target.rate)} of runs; searching again with repeats.")
    holds = partial(session.holds, "sampling")
    if holds(session.best):
        session.restart()
    else:
        session.go_back(holds)


def _go_back_to_confirmed(bench: Workbench, session: ShrinkSession) -> bool:
    """Returns whether the search is over, as one without shortcuts would only take the same false step again."""
    judge, was_cold = session.judge, session.judge.cold
    was_cut_short = session.signature.kind == "hang"  # The search gave it less time than the confirmation did.
    again = None if was_cut_short else judge.calls.tasks.complete(judge.shows(judge.job(session.best), "confirmation"))
    if again and again.reproduces is False:
        raise Outage
    if was_cold and session.best.digest == bench.case.digest:
        raise DoesNotFail("The input does not fail through run.sh, though it did in the search; see crash.log.")
    session.note("The result does not fail in a cold run, so the search went back to the latest case that does.")
    judge.go_cold()
    if was_cold:
        judge.unanswered.add(session.best.digest)
    session.go_back(lambda case: confirm(case, judge, ambient_variables())[0] is not None)
    return was_cold


def _fails_only_once(bench: Workbench, session: ShrinkSession, run: Run) -> bool:
    """A result that trips over what its own first run wrote is given up, if the input does not."""
    judge = session.judge
    if not run.created or judge.target.rate < 1 or run.timed_out or session.seconds_left() <= 0:
        return False
    twice = Alternative(
        "when run twice in one folder", partial(confirming_job, judge=judge, times=2), always=True, is_specific=False
    )

    def fails_alike(again: Run) -> bool:
        return judge.verdict(again).interesting

    if fails_alike(judge.calls.run(twice.job(session.best), "confirmation")):
        return False
    was_offered = twice.name in judge.controls.on_every_gain
    judge.controls.offer([twice], bench.case, fails_alike)
    if was_offered or not judge.controls.cures_the_input(twice.name):
        session.note("The reproducer fails alike only in a folder where it has not run before.")
        return False
    session.go_back(partial(judge.controls.passes, twice.name))
    return True
