"""The options that several commands share."""

from typing import Annotated

from typer import Argument, Option

WRONG_USAGE, CANNOT_TELL, INTERRUPTED = 2, 125, 130


def split_command(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Everything after `--` is the user's command, whatever it looks like."""
    at = arguments.index("--") if "--" in arguments and arguments[0] != "signature" else len(arguments)
    return arguments[:at], arguments[at + 1 :]


Bundle = Annotated[str, Argument(metavar="BUNDLE", help="A folder that `reducer shrink` wrote.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON on stdout.")]
Python = Annotated[str | None, Option(metavar="EXE", help="The toolchain's interpreter. Default: the active one.")]
With = Annotated[
    list[str] | None, Option("--with", metavar="REQ", help="Build and cache a toolchain: triton==3.2.0. Repeatable.")
]
Jobs = Annotated[int | None, Option("-j", "--jobs", metavar="N", help="Workers. Default: one a core, up to 16.")]
Timeout = Annotated[float | None, Option(metavar="S", help="Limit of one run; longer is a hang. Default: 300.")]
Budget = Annotated[float | None, Option(metavar="S", help="Limit of the whole job.")]
Releases = Annotated[str | None, Option(metavar="PKG", help="Bisect the releases of this package.")]
Git = Annotated[str | None, Option(metavar="REPO", help="Bisect the commits of this repository.")]
Old = Annotated[str | None, Option(metavar="V|REV", help="The older end. Default for releases: sought backwards.")]
New = Annotated[str | None, Option(metavar="V|REV", help="The newer end. Default: the bundle's release, or HEAD.")]
Build = Annotated[str | None, Option(metavar="CMD", help="Shell command that builds a commit; a failure skips it.")]
Passes = Annotated[bool, Option("--passes", help="Find the compiler pass or optimiser at fault.")]
Tries = Annotated[int | None, Option(metavar="N", help="Runs of an input before it is said not to fail.")]
Oracle = Annotated[str | None, Option(metavar="NAME", help="The back end. Default: chosen for you.")]
Match = Annotated[str | None, Option(metavar="REGEX", help="The failure is this text in the output.")]
Test = Annotated[str | None, Option(metavar="SCRIPT", help="A C-Vise style test: exit 0 = interesting.")]
GoodWith = Annotated[list[str] | None, Option(metavar="REQ", help="Candidates must pass on this toolchain.")]
GoodPython = Annotated[str | None, Option(metavar="EXE", help="Candidates must pass under this Python.")]
Against = Annotated[str | None, Option(metavar="'COMMAND'", help="The failure is that this line gives another result.")]
AgainstWith = Annotated[list[str] | None, Option(metavar="REQ", help="Compare with the command on this toolchain.")]
AgainstPython = Annotated[str | None, Option(metavar="EXE", help="Compare with the command under this Python.")]
Tolerance = Annotated[float | None, Option(metavar="X", help="The relative and absolute error that is no difference.")]
Slower = Annotated[float | None, Option(metavar="FACTOR", help="The failure is that it takes this many times as long.")]
Target = Annotated[str | None, Option(metavar="GPU", help="Compile for cuda:90, say, with no GPU.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A back end's own setting.")]
KeepCommand = Annotated[bool, Option("--keep-command", help="Shrink the program only.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="Limit of one run's memory, such as 4G; more is a failure.")]
Sandbox = Annotated[str, Option(metavar="LEVEL", help="auto, bubblewrap, landlock or none.")]
Writable = Annotated[list[str] | None, Option(metavar="DIR", help="Let runs write here too.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run candidates on this Ray cluster.")]
Inputs = Annotated[str | None, Option(metavar="PATH", help="A model's inputs: an .npz or a folder.")]
