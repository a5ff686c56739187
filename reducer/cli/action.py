"""Runs the command of `action.yml`, whose arguments are in the environment, where no shell can read them as code."""

import os
import shlex
import sys
from typing import NoReturn

from ..contracts import INPUT
from . import main
from .arguments import WRONG_USAGE


def _refuse(reason: str) -> NoReturn:
    print(f"reducer: {reason}.", file=sys.stderr)
    sys.exit(WRONG_USAGE)


def arguments() -> list[str]:
    given = {
        name: os.environ.get(f"REDUCER_{name.upper()}", "")
        for name in ("input", "command", "options", "output", "budget", "triage", "known")
    }
    is_job = not given["input"]
    # An empty path is the whole workspace, and an `input` that came out empty must not start its command as a job.
    if is_job and (not given["command"].strip() or INPUT in given["command"] or given["triage"].lower() == "true"):
        _refuse("the action needs its `input`, or a `command` without {} to run as a job")
    flags = [f"--{name}={given[name]}" for name in ("output", "budget") if given[name]]
    try:
        options, command = (shlex.split(given[name].replace("\\\n", "")) for name in ("options", "command"))
    except ValueError as error:
        _refuse(f"the command or the options cannot be split into words: {error}")
    if is_job:
        return ["run", *flags, *options, "--", *command]
    if given["triage"].lower() == "true":
        inputs = [os.path.abspath(line.strip()) for line in given["input"].splitlines() if line.strip()]
        flags += [f"--known={given['known']}"] if os.path.isdir(given["known"]) else []  # The first night has none.
        return ["triage", *inputs, *flags, *options, "--", *command]
    return ["shrink", os.path.abspath(given["input"]), *flags, *options, "--", *command]


if __name__ == "__main__":
    sys.argv[1:] = arguments()
    main()
