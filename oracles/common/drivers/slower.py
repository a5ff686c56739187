"""slower.py FACTOR REFERENCE COMMAND...: exit 1 if the command takes FACTOR times the CPU time of the reference.

REFERENCE is as for against.py. The status is 2 if either side fails.
"""

import os
import sys

from .against import reference_of, results
from .timing import report, samples, slowdown

SHORTEST_SECONDS = 0.05  # Starting a process varies by a good part of this.

if __name__ == "__main__":
    command = sys.argv[3:]
    reference, env = reference_of(sys.argv[2], command)
    found = slowdown(
        "the command is slower than the reference",
        samples(lambda: results("command", command, dict(os.environ))),
        lambda: samples(lambda: results("reference", reference, env)),
        float(sys.argv[1]),
        SHORTEST_SECONDS,
    )
    sys.exit(report(found))
