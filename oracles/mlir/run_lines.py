"""The commands in the `// RUN:` lines of a lit test."""

import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reducer.contracts import INPUT

from . import is_known_tool, shell

_DIRECTIVE = re.compile(r"//.*?\b(RUN|DEFINE|REDEFINE):((?:.*\\[ \t\r]*\n)*.*)")
_CONTINUATION = re.compile(r"\\[ \t\r]*\n.*?(?:RUN|DEFINE):")
_SUBSTITUTION = re.compile(r"%(?:%|\{[\w:-]+\}|mlir_\w*utils\b|[sSpt](?![A-Za-z_]{2})|\w+)")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
# A file must not get to run just anything, and these variables would let it.
_LOADING = re.compile(r"LD_|DYLD_|PYTHON|BASH_|GCONV_|ENV$|.*PATH$")
DEEPEST_DEFINITION = 10


@dataclass(frozen=True)
class RunLine:
    stages: list[shell.Stage]
    env: dict[str, str] = field(default_factory=dict)
    expects_error: bool = False  # It stands under `not`, so a diagnostic is what the test wants to see.


def run_lines(text: str, folder: Path) -> list[RunLine]:
    """Each line is followed as far as it runs compiler tools, so `FileCheck` is left out.

    A line that reads an earlier line's `%t` is joined to it, and then stands for both.
    """
    simples = [each for line in _expanded(text, folder) for each in shell.commands(line)] if "RUN:" in text else []
    settings = {id(each): _unwrapped(each) for each in simples}
    usable = [chain for chain in shell.chains(simples) if all(map(_is_compiler, chain))]
    continued = {id(each) for chain in usable for each in chain[:-1]}
    found = []
    for chain in (chain for chain in usable if id(chain[-1]) not in continued and shell.as_stages(chain)):
        env = {name: value for each in chain for name, value in settings[id(each)][0].items()}
        found.append(RunLine(shell.as_stages(chain), env, settings[id(chain[-1])][1]))
    return sorted(found, key=lambda line: line.expects_error)


def _is_compiler(command: shell.Simple) -> bool:
    return command.words in (["cat"], ["cat", INPUT]) or is_known_tool(command.words[0])


def _unwrapped(command: shell.Simple) -> tuple[dict[str, str], bool]:
    """Take `env`, `not` and variables off the front of a command. Return the variables, and whether it must refuse."""
    env: dict[str, str] = {}
    front = []
    while len(command.words) > 1:
        if assignment := _ASSIGNMENT.fullmatch(command.words[0]):
            env |= {} if _LOADING.match(assignment[1]) else {assignment[1]: assignment[2]}
        elif command.words[0] not in ("env", "not", "--crash"):
            break
        front.append(command.words.pop(0))
    return env, "not" in front and "--crash" not in front


def _expanded(text: str, folder: Path) -> Iterator[str]:
    """The RUN lines after lit's substitutions. An unknown one becomes a variable, which ends the stages before it."""
    defined: dict[str, str] = {}
    # A path below the current folder stays relative, so that the files which it names travel with the bundle.
    here = shlex.quote(os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder))
    known = {"%%": "%", "%s": INPUT, "%t": "lit.tmp", "%S": here, "%p": here}
    for directive in _DIRECTIVE.finditer(text):
        line = _CONTINUATION.sub("", directive[2]).strip()
        if directive[1] != "RUN":
            name, _, value = line.partition("=")
            defined[name.strip()] = value.strip()
            continue
        for _ in range(DEEPEST_DEFINITION):
            line = _SUBSTITUTION.sub(lambda hit: defined.get(hit[0], hit[0]), line)[: 1 << 16]
        yield _SUBSTITUTION.sub(lambda hit: known.get(hit[0]) or _library(hit[0][1:], line) or "$UNKNOWN", line)  # noqa: B023


def _library(name: str, line: str) -> str | None:
    """MLIR's own tests name the runner's support libraries so. They lie in the `lib` folder beside its `bin`."""
    runner = re.search(r"mlir-(?:cpu-)?runner(?:-\d+)?", line) if name.startswith("mlir_") else None
    path = runner and shutil.which(newest(runner[0]) or runner[0])
    folder = glob.escape(str(Path(path).resolve().parents[1])) if path else None
    return next(map(shlex.quote, sorted(glob.glob(f"{folder}/lib/lib{name}.so*"))), None) if folder else None


def newest(name: str) -> str | None:
    """The tool of this name, or else its newest release."""
    return name if shutil.which(name) else next(iter(releases(name)), None)


def releases(name: str) -> list[str]:
    """Distributions add the release to a tool's name. These are such names on PATH, the newest first."""
    patterns = (os.path.join(glob.escape(folder), f"{name}-[0-9]*") for folder in os.get_exec_path())
    found = {os.path.basename(path) for each in patterns for path in glob.glob(each)}
    numbered = sorted(found, key=lambda each: -int(re.findall(r"\d+", each)[-1]))
    return [*numbered, *([name] if shutil.which(name) else [])]
