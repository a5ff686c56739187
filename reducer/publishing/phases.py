"""The phases of one shrink after the input's first run: the search, the confirmation, and the report."""

from functools import partial

from ..bundle.report import Report, Status, share
from ..confirmation import portable
from ..confirmation.confirm import ambient_variables, confirm, confirming_job, needed_variables
from ..confirmation.early import EarlyConfirmation
from ..confirmation.evidence import evidence
from ..contracts import Alternative, DoesNotFail, Run
from ..contracts.privacy import SECRET_NAME, scrub
from ..diagnosis.executors import memory_limit
from ..diagnosis.workbench import Workbench
from ..publishing.lower_level import LowerLevel
from ..publishing.recorder import Recorder
from ..search.session import ShrinkSession
from ..search.variables import VARIABLES
from ..toolchains import pins
from ..verdicts.judge import Outage


def search(bench: Workbench, session: ShrinkSession, finished: bool, lower: LowerLevel) -> None:
    """Shrink until the result is confirmed. Where it is not, go on without shortcuts from the latest case that is."""
    judge, rehearsal = session.judge, EarlyConfirmation(session)
    session.on_gain.append(rehearsal.on_gain)
    secrets: list[str] = []
    while True:
        if not finished:
            session.audited(partial(_shrink_everything, bench, session, rehearsal, lower))
        session.at_work("confirmation")
        run, misses = confirm(session.best, judge, secrets, None if secrets else rehearsal.take())
        if not run and (needed := needed_variables(session.best, judge)):
            secrets = _adopt_variables(needed, session)
            run, misses = confirm(session.best, judge, secrets)
        finished = False
        if misses and judge.target.rate == 1 and session.signature.kind != "hang" and session.seconds_left() > 0:
            rate = judge.calls.tasks.complete(judge.rate_of(session.best))
            if 0 < rate < 1:
                session.note(f"The failure shows in only {share(rate)} of runs; searching again with repeats.")
                judge.adopt_rate(rate)
                session.restart()
                continue
        if run and not _fails_only_once(bench, session, run):
            session.run, session.confirmed = run, True
            return
        if not run and judge.calls.out_of_time:
            session.note("The result did not fail in a cold run, and the budget left no time to go back.")
            session.complete = False
            return
        if not run:
            finished = _go_back_to_confirmed(bench, session)


def _adopt_variables(needed: dict[str, str], session: ShrinkSession) -> list[str]:
    """Put these in the command. Returns the names of those that hold secrets, which stay in the environment alone."""
    output, clean = session.output, scrub(session.output)
    secrets = [
        name for name, value in needed.items() if SECRET_NAME.search(name) or (value in output) > (value in clean)
    ]
    plain = {name: value for name, value in needed.items() if name not in secrets}
    if plain and session.attempt("variables", session.best.with_command(env={**session.best.command.env, **plain})):
        session.judge.calls.variables |= dict.fromkeys(plain)
        session.note(f"The failure needs {', '.join(plain)} from the environment, so run.sh sets that.")
    if secrets:
        session.note(
            f"The failure needs {', '.join(secrets)} from the environment; that looks secret, and is not stored."
        )
    return secrets


def _go_back_to_confirmed(bench: Workbench, session: ShrinkSession) -> bool:
    """Returns whether the search is over, as one without shortcuts would only take the same false step again."""
    judge, was_cold = session.judge, session.judge.cold
    if judge.calls.tasks.complete(judge.shows(judge.job(session.best), "confirmation")).reproduces is False:
        raise Outage
    if was_cold and session.best.digest == bench.case.digest:
        raise DoesNotFail("The input does not fail through run.sh, though it did in the search; see crash.log.")
    session.note("The result does not fail in a cold run, so the search went back to the latest case that does.")
    judge.go_cold()
    judge.unanswered.update([session.best.digest] * was_cold)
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


def _shrink_everything(
    bench: Workbench, session: ShrinkSession, rehearsal: EarlyConfirmation, lower: LowerLevel
) -> None:
    bench.strategy.shrink(session)
    if portable.shrink_side_files(bench, session):
        session.restart()
        bench.strategy.shrink(session)
    portable.remove_private_names(bench, session)
    # The program is now final unless a check refuses it, so what remains can be done side by side.
    rehearsal.start()
    lower.start_early()
    session.search([VARIABLES])
    for name, fault in session.faults.items():
        session.note(f"The pass {name!r} was switched off by a fault of reducer's own ({fault}).")


def finish(bench: Workbench, session: ShrinkSession, recorder: Recorder) -> Report:
    case, judge, request, earlier = session.best, session.judge, bench.request, recorder.earlier
    session.at_work("report")
    measurable = judge.target.rate < 1 and session.seconds_left() > 0
    rate = judge.calls.tasks.complete(judge.rate_of(case)) if measurable else judge.target.rate
    findings = bench.oracle.findings(case, judge.plan)
    for note in findings.notes:
        session.note(note)
    facts = [*(earlier.facts if earlier else ()), *findings.facts]
    facts += {
        "hang": [f"It does not end within {judge.calls.timeout:g} s."],
        "memory": [f"It needs more than {memory_limit(request.options) >> 20:,} MiB of memory."],
    }.get(session.signature.kind, [])
    found = pins.describe(session.run, case.command, request.python, list(findings.versions), bench.calls.run)
    files = {**bench.strategy.companions(case), "requirements.txt": found.requirements}
    against = None
    if request.against_python:
        against = pins.describe(session.run, case.command, request.against_python, [], bench.calls.run)
        files["requirements-against.txt"] = against.requirements
    is_answered = session.confirmed and not (session.faults or session.has_left_out or judge.unanswered)
    status: Status = "budget" if not session.complete else "minimal" if is_answered else "incomplete"
    unchanged = earlier and earlier.evidence and case.digest == bench.case.digest
    return recorder.save(
        status,
        files,
        input_valid=findings.input_valid,
        user_fault=findings.user_fault,
        culprit=findings.culprit,
        facts=list(dict.fromkeys(facts)),
        evidence=earlier.evidence if earlier and unchanged else evidence(case, judge),
        rate_after=rate or judge.target.rate,
        environment=found,
        against=against,
    )
