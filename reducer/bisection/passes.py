"""Asks the back end which of its passes is at fault."""

from ..bundle import markdown
from ..bundle.folder import hold
from ..bundle.publish import add_section
from ..contracts import ReducerError
from ..diagnosis.recheck import describe, recheck
from ..diagnosis.stored import Stored
from .search import Bisection


def pass_at_fault(stored: Stored) -> Bisection:
    with stored.workbench() as bench:
        outcome = recheck(bench.oracle.plain_job(bench.case), stored.report, bench)
        if not outcome.interesting:
            raise ReducerError(f"The reproducer does not fail alike here ({describe(outcome)}).")
        culprit = bench.oracle.culprit(bench.case)
        if not culprit:
            raise ReducerError(f"No single pass can be named for this failure with the {bench.choices.oracle} oracle.")
        with hold(stored.report.bundle) as folder:
            folder.commit({f"bisect/{name}": content for name, content in culprit.files.items()})
        where = "".join(f" See bisect/{name}." for name in culprit.files)
        add_section(stored.report, bench.case.program, "Pass at fault", markdown.plain(culprit.sentence))
        return Bisection(culprit.previous, culprit.name, [], "pass", bench.calls.total, culprit.sentence + where)
