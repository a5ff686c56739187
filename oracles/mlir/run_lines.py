"""The commands in the `RUN:` lines of a lit test. lit itself reads the directives and makes the substitutions."""

import glob
import math
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reducer.contracts import INPUT, ReducerError

from . import is_known_tool, shell

TEMPORARY = "lit.tmp"
LARGEST_EXPANSION = 1_000_000  # Definitions that each use the one before it twice would otherwise fill the memory.
_PART = re.compile(r"^(?:.|//)--- (\S+)[ \t\r]*\n", re.MULTILINE)  # This line starts a part for `split-file`.
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
# A file must not get to run just anything, and these variables would let it.
_LOADING = re.compile(r"LD_|DYLD_|PYTHON|BASH_|GCONV_|ENV$|.*PATH$")


@dataclass(frozen=True)
class RunLine:
    stages: list[shell.Stage]
    env: Mapping[str, str] = field(default_factory=dict)
    expects_error: bool = False  # It stands under `not`, so a diagnostic is what the test wants to see.
    reads: str = INPUT  # This is the test itself, or one of its `parts`.


def run_lines(text: str, folder: Path) -> list[RunLine]:
    """Each line is followed as far as it runs compiler tools, so `FileCheck` is left out.

    A line that reads an earlier line's `%t` is joined to it, and then stands for both.
    """
    simples = [each for line in _script(text, folder) for each in shell.commands(line)] if "RUN:" in text else []
    settings = {id(each): _unwrapped(each) for each in simples}
    usable = [chain for chain in shell.chains(simples, parts(text)) if all(map(_is_compiler, chain))]
    continued = {id(each) for chain in usable for each in chain[:-1]}
    found = []
    for chain in (chain for chain in usable if id(chain[-1]) not in continued and shell.as_stages(chain)):
        env = {name: value for each in chain for name, value in settings[id(each)][0].items()}
        expects_error = any(settings[id(each)][1] for each in chain)
        found.append(RunLine(shell.as_stages(chain), env, expects_error, chain[0].reads or INPUT))
    return sorted(found, key=lambda line: line.expects_error)


def parts(text: str) -> dict[str, str]:
    """The files that `split-file %s %t` would write."""
    pieces = _PART.split(text)[1:] if "split-file" in text else []
    named = zip(pieces[::2], pieces[1::2], strict=True)
    return {f"{TEMPORARY}/{name}": content for name, content in named if ".." not in name.split("/")}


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


def _script(text: str, folder: Path) -> list[str]:
    # It is slow to import, and few inputs are tests.
    from lit import TestRunner as lit  # type: ignore[import-untyped]

    script: list[object] = []
    kinds = {"RUN:": lit.ParserKind.COMMAND, "DEFINE:": lit.ParserKind.DEFINE, "REDEFINE:": lit.ParserKind.REDEFINE}
    parsers = {word: lit.IntegratedTestKeywordParser(word, kind, initial_value=script) for word, kind in kinds.items()}
    try:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace") as test:
            print(text, file=test, flush=True)
            for number, word, line in lit.parseIntegratedTestScriptCommands(test.name, parsers):
                parsers[word].parseLine(number, line)
        uses = sorted((each.name, each.value.count("%{")) for each in script if isinstance(each, lit.SubstDirective))
        if math.prod(filter(None, dict(uses).values())) > LARGEST_EXPANSION:
            raise ValueError("its definitions expand too far")
        substitutions = [(pattern, value.replace("\\", r"\\")) for pattern, value in _substitutions(text, folder)]
        return [re.sub(lit.kPdbgRegex, r"\2", line) for line in lit.applySubstitutions(script, substitutions)]
    except (ValueError, re.error) as error:
        why = " ".join(str(error).split())
        raise ReducerError(f"lit cannot read this test ({why}); mend it, or give the command after `--`.") from None


def _substitutions(text: str, folder: Path) -> Iterator[tuple[str, str]]:
    """What a project's `lit.cfg.py` would give. That is code, and is never run."""
    runner = re.search(r"mlir-(?:cpu-)?runner(?:-\d+)?", text)
    if path := runner and shutil.which(newest(runner[0]) or runner[0]):
        for library in sorted(Path(path).resolve().parents[1].glob("lib/libmlir_*utils.so*")):
            yield rf"%{library.name.removeprefix('lib').partition('.')[0]}\b", shlex.quote(str(library))
    # An unknown substitution becomes a variable, which ends the stages before it. `%dbg` is lit's own mark.
    yield r"%(?!dbg\(|[sSpt](?![A-Za-z_]{2}))[\w{]", "$UNKNOWN"
    # A path below the current folder stays relative, so that the files which it names travel with the bundle.
    here = shlex.quote(os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder))
    yield from (("%s", INPUT), ("%t", TEMPORARY), ("%[Sp]", here))


def newest(name: str) -> str | None:
    """The tool of this name, or else its newest release."""
    return name if shutil.which(name) else next(iter(releases(name)), None)


def releases(name: str) -> list[str]:
    """Distributions add the release to a tool's name. These are such names on PATH, the newest first."""
    patterns = (os.path.join(glob.escape(folder), f"{name}-[0-9]*") for folder in os.get_exec_path())
    found = {os.path.basename(path) for each in patterns for path in glob.glob(each)}
    numbered = sorted(found, key=lambda each: -int(re.findall(r"\d+", each)[-1]))
    return [*numbered, *([name] if shutil.which(name) else [])]
