"""The options that several commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

WRONG_USAGE, CANNOT_TELL, INTERRUPTED = 2, 125, 130


def split_command(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Everything after `--` is the user's command, whatever it looks like."""
    at = arguments.index("--") if "--" in arguments and arguments[0] != "signature" else len(arguments)
    return arguments[:at], arguments[at + 1 :]


Bundle = Annotated[str, Argument(metavar="BUNDLE", help="A folder that `reducer shrink` wrote.")]
# Each flag of `shrink` has its type and its description.
FLAGS: dict[str, tuple[Any, Any]] = {
    "output": (str, Option("-o", "--output", metavar="DIR", help="Default: <stem>.reduced/")),
    "python": (str, Option(metavar="EXE", help="The toolchain's interpreter. Default: the active one.")),
    "with_": (
        list[str],
        Option("--with", metavar="REQ", help="Build and cache a toolchain: triton==3.2.0. Repeatable."),
    ),
    "oracle": (str, Option(metavar="NAME", help="The back end. Default: chosen for you.")),
    "match": (str, Option(metavar="REGEX", help="The failure is this text in the output.")),
    "test": (str, Option(metavar="SCRIPT", help="A C-Vise style test: exit 0 = interesting.")),
    "good_with": (list[str], Option(metavar="REQ", help="Candidates must pass on this toolchain.")),
    "good_python": (str, Option(metavar="EXE", help="Candidates must pass under this Python.")),
    "against": (str, Option(metavar="'COMMAND'", help="The failure is that this line gives another result.")),
    "against_with": (list[str], Option(metavar="REQ", help="Compare with the command on this toolchain.")),
    "against_python": (str, Option(metavar="EXE", help="Compare with the command under this Python.")),
    "tolerance": (float, Option(metavar="X", help="The relative and absolute error that is no difference.")),
    "slower": (float, Option(metavar="FACTOR", help="The failure is that it takes this many times as long.")),
    "tries": (int, Option(metavar="N", help="Runs of an input before it is said not to fail.")),
    "target": (str, Option(metavar="GPU", help="Compile for cuda:90, say, with no GPU.")),
    "inputs": (str, Option(metavar="PATH", help="A model's inputs: an .npz or a folder.")),
    "set_": (list[str], Option("--set", metavar="KEY=VALUE", help="A back end's own setting.")),
    "keep_command": (bool, Option("--keep-command", help="Shrink the program only.")),
    "jobs": (int, Option("-j", "--jobs", metavar="N", help="Workers. Default: one a core, up to 16.")),
    "timeout": (float, Option(metavar="S", help="Limit of one run; longer is a hang. Default: 300.")),
    "budget": (float, Option(metavar="S", help="Limit of the whole job.")),
    "memory": (str, Option(metavar="SIZE", help="Limit of one run's memory, such as 4G; more is a failure.")),
    "sandbox": (str, Option(metavar="LEVEL", help="auto, bubblewrap, landlock or none.")),
    "writable": (list[str], Option(metavar="DIR", help="Let runs write here too.")),
    "ray": (str, Option(metavar="ADDRESS", help="Run candidates on this Ray cluster.")),
    "releases": (str, Option(metavar="PKG", help="Bisect the releases of this package.")),
    "git": (str, Option(metavar="REPO", help="Bisect the commits of this repository.")),
    "old": (str, Option(metavar="V|REV", help="The older end. Default for releases: sought backwards.")),
    "new": (str, Option(metavar="V|REV", help="The newer end. Default: the bundle's release, or HEAD.")),
    "build": (str, Option(metavar="CMD", help="Shell command that builds a commit; a failure skips it.")),
    "passes": (bool, Option("--passes", help="Find the compiler pass or optimiser at fault.")),
    "json": (bool, Option("--json", help="Print the result as JSON on stdout.")),
}
BISECTION = ("releases", "git", "old", "new", "build", "passes")
TOOLCHAIN = ("python", "with_", "timeout", "json")
Command = Callable[..., None]


def all_but(*names: str) -> list[str]:
    return [name for name in FLAGS if name not in names]


def with_flags(*names: str) -> Callable[[Command], Command]:
    """Give a command these flags of `shrink`, after its own parameters. They arrive as its last, `**flags`."""

    def extend(command: Command) -> Command:
        parameters = list(inspect.signature(command).parameters.values())[:-1]
        for name in names:
            kind, option = FLAGS[name]
            default, annotation = (
                False if kind is bool else None,
                Annotated[kind if kind is bool else kind | None, option],
            )
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
        vars(command)["__signature__"] = inspect.Signature(parameters)
        return command

    return extend
