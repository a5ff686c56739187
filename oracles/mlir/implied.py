"""A file's own commands: its `// RUN:` lines, its reproducer's pipeline, or the log that it came from."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from reducer.contracts import INPUT, Program, Provenance, ReducerError, Request, TextProgram, clean_log

from ..common.dumps import dumps
from . import NEEDED_TO_PARSE, is_known_tool, pass_pipeline, shell
from .run_lines import RunLine, newest, run_lines

_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ARGUMENTS = re.compile(r"Program arguments: (.*)")
_PIPELINE = re.compile(
    r'\bpipeline: "((?:[^"\\]|\\.)*)"|^// configuration: +--?pass-pipeline=[\'"](.*)[\'"]', re.MULTILINE
)


def installed(lines: Sequence[RunLine], request: Request) -> list[RunLine]:
    """The lines with their tools as they are named here. A line ends before its first tool that is missing."""
    found = []
    for line in lines:
        names = [os.path.basename(stage[0]) for stage in line.stages]
        tools = [*(name if request.which(name) else newest(name) for name in names), None]
        stages = [(str(tool), *stage[1:]) for tool, stage in zip(tools[: tools.index(None)], line.stages, strict=False)]
        found += [replace(line, stages=stages)] if stages else []
    if lines and not found:
        raise ReducerError(
            f"The input asks for {os.path.basename(lines[0].stages[0][0])}, which is not on PATH; "
            "name its toolchain with --python or --with, or give the command after `--`."
        )
    return found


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
    """The first command of a shell line. A log must not get to run just anything, so it has to be a compiler tool."""
    first = shell.commands(line)[:1]
    return first[0].words if first and is_known_tool(first[0].words[0]) else []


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
        tool = re.sub(r"-compile$", "-opt", tool)  # A compiler's driver runs no single pass.
        flags += [
            word for word in given if (NEEDED_TO_PARSE.match(word) or "verify-each" in word) and word not in flags
        ]
    else:
        flags = [word for word in given if word.startswith("-") and not re.match(r"-$|--?mlir-print-ir", word)]
    return (tool, INPUT, *flags) if flags else ()


def commands_of(program: Program, request: Request) -> list[RunLine]:
    """The commands as the input words them. Their tools may be installed under other names."""
    if not isinstance(program, TextProgram) or not (program.name.endswith(".mlir") or "RUN:" in program.text):
        return []
    origin: Provenance | None = getattr(program, "provenance", None)
    if not origin:
        pipeline = embedded_pipeline(program.text)
        embedded = [RunLine([("mlir-opt", INPUT, *pipeline)])] if pipeline else []
        return run_lines(program.text, request.input.parent) + embedded
    arguments = _ARGUMENTS.search(clean_log(origin.log))
    failing = next((dump.name for dump in dumps(origin.heading) if dump.is_input), None)
    words = from_log(program.text, arguments[1] if arguments else None, failing)
    return [RunLine([words])] if words else []
