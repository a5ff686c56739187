"""The command that a file names itself: its `// RUN:` line, its reproducer's pipeline, or the log that it came from."""

import glob
import os
import re
import shlex
import shutil

from reducer.contracts import INPUT, Program, Provenance, ReducerError, TextProgram, clean_log

from ..common.dumps import dumps
from . import NEEDED_TO_PARSE, TOOL, pass_pipeline

_RUN = re.compile(r"//.*?RUN:((?:.*\\[ \t\r]*\n)*.*)")
_FIRST_COMMAND = re.compile(r"""(?>(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|>&|&>|[^|&;'"\\])*)""")
_OUTPUT = re.compile(r"(?:[\d&]?>[>&]?|--?o(?:=|$))(.*)")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ARGUMENTS = re.compile(r"Program arguments: (.*)")
_PIPELINE = re.compile(
    r'\bpipeline: "((?:[^"\\]|\\.)*)"|^// configuration: +--?pass-pipeline=[\'"](.*)[\'"]', re.MULTILINE
)


def installed(tool: str) -> str:
    """Distributions add the release to a tool's name; take the newest."""
    name = os.path.basename(tool)
    if shutil.which(name):
        return name
    folders = os.get_exec_path()
    found = [path for folder in folders for path in glob.glob(os.path.join(glob.escape(folder), f"{name}-[0-9]*"))]
    if not found:
        raise ReducerError(f"The input asks for {name}, which is not on PATH; give the command after `--`.")
    return os.path.basename(max(found, key=lambda path: int(re.findall(r"\d+", path)[-1])))


def _unescaped(string: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes([int(code, 16)]) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)

    return os.fsdecode(_ESCAPE.sub(byte, os.fsencode(string)))


def embedded_pipeline(text: str) -> list[str]:
    hit = _PIPELINE.search(text) if "pipeline" in text else None
    if not hit:
        return []
    settings = {"disable_threading: true": "--mlir-disable-threading", "verify_each: false": "--verify-each=false"}
    pipeline = _unescaped(hit[1] or hit[2] or "")
    return [f"--pass-pipeline={pipeline}", *(flag for entry, flag in settings.items() if entry in text)]


def _words(line: str) -> list[str]:
    """The first command of a shell line, less the places that its output goes to."""
    try:
        given = iter(shlex.split(next(_FIRST_COMMAND.finditer(line))[0]))
    except ValueError:
        return []
    words: list[str] = []
    for word in given:
        if output := _OUTPUT.fullmatch(word):
            if not output[1]:
                next(given, None)
        elif word != "<" and (words or word not in ("not", "--crash")):
            words.append(word.removeprefix("<"))
    # A file must not get to run just anything.
    return words if words and TOOL.fullmatch(os.path.basename(words[0])) else []


def from_file(text: str) -> tuple[str, ...]:
    """Of lit's substitutions only `%s` is known here; a line that needs another is passed over."""
    for hit in _RUN.finditer(text) if "RUN:" in text else ():
        words = _words(re.sub(r"\\[ \t\r]*\n.*?RUN:", "", hit[1]))
        if set(re.findall(r"%.", " ".join(words))) - {"%%"} == {"%s"}:
            arguments = (re.sub("%.", lambda mark: INPUT if mark[0] == "%s" else "%", word) for word in words[1:])
            return (words[0], *arguments)
    pipeline = embedded_pipeline(text)
    return ("mlir-opt", INPUT, *pipeline) if pipeline else ()


def _with_its_options(name: str, arguments: list[str]) -> str:
    """A dump's heading names the pass, and only the command line has its options."""
    named = (
        re.fullmatch(rf"-*{re.escape(name)}(?:=(.*)|\{{(.*)\}})", each)
        for each in pass_pipeline.passes(["", *arguments])
    )
    options = [hit[1] or hit[2] for hit in named if hit]
    return f"--{name}={options[-1]}" if options else f"--{name}"


def from_log(text: str, arguments: str | None, failing_pass: str | None) -> tuple[str, ...]:
    tool, *given = _words(re.sub(r"(?<= )(--?(?:pass-pipeline|p)) ", r"\1=", arguments or "")) or ["mlir-opt"]
    flags = embedded_pipeline(text) or ([_with_its_options(failing_pass, given)] if failing_pass else [])
    if flags:
        flags += [
            word for word in given if (NEEDED_TO_PARSE.match(word) or "verify-each" in word) and word not in flags
        ]
    else:
        flags = [word for word in given if word.startswith("-") and not re.match(r"-$|--?mlir-print-ir", word)]
    return (tool, INPUT, *flags) if flags else ()


def command_of(program: Program) -> tuple[str, ...]:
    """The command as the input words it. Its tool may be installed under another name."""
    if not isinstance(program, TextProgram) or not (program.name.endswith(".mlir") or "RUN:" in program.text):
        return ()
    origin: Provenance | None = getattr(program, "provenance", None)
    if not origin:
        return from_file(program.text)
    arguments = _ARGUMENTS.search(clean_log(origin.log))
    failing = next((dump.name for dump in dumps(origin.heading) if dump.is_input), None)
    return from_log(program.text, arguments[1] if arguments else None, failing)
