"""The command line. Its modules import the rest of the product only when a command runs, so that help is instant."""

import signal
import sys
import traceback

from . import streams
from .app import app
from .arguments import CANNOT_TELL, WRONG_USAGE, split_command


def main() -> None:
    streams.reopen_closed()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # CI ends jobs this way; the bundle must be left usable.
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # It is ignored under nohup.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # Each system call of a worker's thread waits this long while another thread builds a candidate. 5 ms is usual.
    sys.setswitchinterval(0.0002)
    arguments, command = split_command(sys.argv[1:])
    try:
        app(arguments, prog_name="reducer", obj=command)
    except SystemExit as stop:
        if arguments[:1] == ["check"] and stop.code == WRONG_USAGE:  # `git bisect run` would blame the commit.
            sys.exit(CANNOT_TELL)
        raise
    except Exception:
        if arguments[:1] == ["check"]:  # Python would exit with 1, which means the same failure.
            streams.write(sys.stderr, traceback.format_exc())
            sys.exit(CANNOT_TELL)
        raise
