"""`--test SCRIPT`: an interestingness test as C-Vise takes it. It runs beside the candidate; exit 0 is the failure."""

import os
import shlex
from pathlib import Path

from reducer.contracts import INPUT, Command, Oracle, Program, ReducerError, Request, Run, Signature

_SAYS = "the test script finds this input interesting"
_WRAPPER = """\
# Runs the test in a fresh folder, with the input under its first name. Exits 1 where the test exits 0.
# The test gets the input's path, and then the compiler's command line if there is one.
test=$(cd "$(dirname "$1")" && pwd)/$(basename "$1") input=$2 name={name}
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cp -RL "$2" "$work/$name" && cd "$work" || exit 125
for word; do shift; [ "$word" = "$input" ] && word=$work/$name; set -- "$@" "$word"; done; shift
if "$test" "$@"; then echo '{says}'; exit 1; fi
"""


def declared(run: Run, sentence: str) -> Signature | None:
    """The failure that a wrapper around the user's own test declares, by printing this and exiting 1."""
    return Signature("custom", sentence, sentence) if run.status == 1 and sentence in run.output else None


class ScriptOracle(Oracle):
    flags = ()

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 100 if request.options.test else 0

    def command(self, program: Program) -> Command:
        test = Path(os.path.abspath(self.request.options.test or ""))
        if not test.is_file() or not os.access(test, os.X_OK):
            raise ReducerError(f"--test needs an executable script, and {test} is none; try `chmod +x`.")
        wrapper = _WRAPPER.format(name=shlex.quote(self.request.input.name), says=_SAYS)
        return Command(("sh", "interesting.sh", str(test), INPUT), drivers={"interesting.sh": os.fsencode(wrapper)})

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        return declared(run, _SAYS)
