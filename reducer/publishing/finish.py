"""Completes the report on a confirmed result: what the back end finds, the evidence, and the environment."""

from dataclasses import replace

from ..bundle import forms, markdown, sharing
from ..bundle.issue import SECTION_LIMIT
from ..bundle.layout import ADVICE
from ..bundle.report import Report, Status
from ..confirmation.evidence import evidence
from ..contracts import Blame, Findings, Job
from ..diagnosis import secrets
from ..diagnosis.executors import memory_limit
from ..diagnosis.workbench import Workbench
from ..search.session import ShrinkSession
from ..signatures.runs import of_run
from ..toolchains import pins
from . import blame, growth, standalone
from .recorder import Recorder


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
    variables = [f"${name}" for name in recorder.needs.variables]
    if variables:  # Their values are known for secrets only now, and the signature may spell them out.
        secrets.remember_variables(variables)
        session.run = replace(session.run, failure=of_run(session.run))
    withheld = [*sharing.withheld(case), *variables] if session.complete else variables
    if withheld:  # These two may spell out a file that others do not get.
        findings = replace(findings, values="", standalone=())
    elif session.complete and bench.criterion.wrapper:
        findings = replace(findings, standalone=bench.criterion.wrapper.findings(case, judge.plan).standalone)

    short, run = standalone.confirmed(findings.standalone, session)
    loaded = replace(session.run, records=session.run.records + run.records) if run else session.run
    found = pins.describe(loaded, case.command, request.python, list(findings.versions), bench.calls.run)
    files = {**(short.case.files if short else {}), **bench.strategy.companions(case)}
    files["requirements.txt"] = found.requirements
    against = None
    if request.against_python:
        against = pins.describe(loaded, case.command, request.against_python, [], bench.calls.run)
        files["requirements-against.txt"] = against.requirements
    test = None if findings.user_fault else standalone.regression_test(bench.strategy, session, short)
    if test and test[0] in case.files:
        test = None
    files |= [test] if test else []

    # What only a search can find out is kept where a finished bundle has gone on and gained nothing.
    kept = earlier if earlier and earlier.evidence and case.digest == bench.case.digest else None
    guilty = bench.strategy.blame(session.history.programs, session.output) if session.complete else Blame()
    if not (earlier and earlier.is_finished) and (advice := blame.advice(recorder.source, session, guilty)):
        files[ADVICE] = advice.encode(errors="replace")
    tracker, signature = findings.tracker or judge.plan.tracker, judge.criterion.read(session.run) or session.signature
    is_answered = session.confirmed and not (session.faults or session.has_left_out or judge.unanswered)
    status: Status = "budget" if not session.complete else "minimal" if is_answered else "incomplete"
    is_to_report = session.complete and not findings.user_fault
    return recorder.save(
        status,
        files,
        input_valid=findings.input_valid,
        user_fault=findings.user_fault,
        culprit=findings.culprit,
        facts=list(dict.fromkeys(facts)),
        evidence=kept.evidence if kept else evidence(case, judge),
        rate_after=rate or judge.target.rate,
        environment=found,
        against=against,
        sections=_sections(bench, session, findings, earlier.sections if earlier else {}, bool(kept)),
        title=(kept.title if kept and kept.is_finished else "") or blame.title(signature, findings.culprit, guilty),
        tracker=tracker,
        survey=_survey(bench, judge.job(case), forms.form_of(tracker, signature.kind)) if is_to_report else "",
        standalone=standalone.words(short.case) if short else [],
        standalone_files=sorted(short.case.files) if short else [],
        test=test[0] if test else None,
        withheld=withheld,
    )


def _sections(
    bench: Workbench, session: ShrinkSession, findings: Findings, earlier: dict[str, str], is_unchanged: bool
) -> dict[str, str]:
    sections, is_measured = dict(earlier), is_unchanged and growth.TITLE in earlier
    if session.complete and not is_measured and (grown := growth.describe(bench, session)):
        session.note(grown[0])
        sections[growth.TITLE] = grown[1]
    for title, text in {"Compiler IR": findings.ir, "Values": findings.values}.items():
        if text and len(block := markdown.block(text)) <= SECTION_LIMIT:
            sections[title] = block
    return sections


def _survey(bench: Workbench, usual: Job, form: forms.Form) -> str:
    """It runs on the server of the `usual` job. A list of a processor's flags would fill the page, so lines are cut."""
    if not form.survey:
        return ""
    job = Job((bench.request.python, "survey.py"), {"survey.py": form.survey.encode()}, counted=False)
    run = bench.calls.run(replace(job, env=usual.env, warm=usual.warm) if usual.warm else job)
    return "\n".join(line[:160] for line in run.output.splitlines()) if run.ok else ""
