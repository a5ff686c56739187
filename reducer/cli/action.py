"""`reducer shrink` with its arguments in the environment, where no shell can read them as code. For `action.yml`."""

import os
import shlex
import sys

from . import main


def arguments() -> list[str]:
    given = {
        name: os.environ.get(f"REDUCER_{name.upper()}", "")
        for name in ("input", "command", "options", "output", "budget")
    }
    flags = [f"--{name}={given[name]}" for name in ("output", "budget") if given[name]]
    try:
        options, command = shlex.split(given["options"]), shlex.split(given["command"])
    except ValueError as error:
        print(f"reducer: the command or the options cannot be split into words: {error}.", file=sys.stderr)
        sys.exit(2)
    return ["shrink", os.path.abspath(given["input"]), *flags, *options, "--", *command]


if __name__ == "__main__":
    sys.argv[1:] = arguments()
    main()
