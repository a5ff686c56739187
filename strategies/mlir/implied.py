"""The command that a file names itself: its `// RUN:` line, its reproducer's pipeline, or the log that it came from."""

import glob
import os
import re
import shlex
import shutil

from reducer.contracts import INPUT, ReducerError

_RUN = re.compile(r"^\s*// *RUN: *((?:.*\\\n)*.*)", re.MULTILINE)
_PIPELINE = re.compile(
    r'\bpipeline: "((?:[^"\\]|\\.)*)"|^// configuration: +--?pass-pipeline=[\'"](.*)[\'"]', re.MULTILINE
)
_TOOL = re.compile(r"[\w.+-]*(?:opt|translate|compile)(?:-\d+)?")  # a file must not get to run just anything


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


def embedded_pipeline(text: str) -> list[str]:
    hit = _PIPELINE.search(text) if "pipeline" in text else None
    if not hit:
        return []
    pipeline = re.sub(r"\\([0-9A-F]{2})", lambda escape: chr(int(escape[1], 16)), hit[1] or hit[2] or "")
    return [f"--pass-pipeline={pipeline}", *(["--mlir-disable-threading"] if "disable_threading: true" in text else [])]


def _words(line: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError:
        return []
    while words and words[0] in ("not", "--crash"):
        del words[0]
    words = words[: words.index("|")] if "|" in words else words
    words = [word for word in words if word not in ("2>&1", "<")]
    return words if words and _TOOL.fullmatch(os.path.basename(words[0])) else []


def from_file(text: str) -> tuple[str, ...]:
    for hit in _RUN.finditer(text) if "RUN:" in text else ():
        if words := _words(re.sub(r"\\\n\s*// *RUN:", " ", hit[1])):
            return (installed(words[0]), *(word.replace("%s", INPUT) for word in words[1:]))
    pipeline = embedded_pipeline(text)
    return (installed("mlir-opt"), INPUT, *pipeline) if pipeline else ()


def _with_its_options(name: str, arguments: list[str]) -> str:
    """A dump's heading names the pass, and only the command line has its options."""
    named = re.compile(rf"(?:^--?|[(, ]){re.escape(name)}(?:=(.*)|\{{(.*?)\}})")
    hits = [hit for word in arguments for hit in named.finditer(word)]
    return f"--{name}={hits[-1][1] or hits[-1][2]}" if hits else f"--{name}"


def from_log(text: str, arguments: str | None, failing_pass: str | None) -> tuple[str, ...]:
    tool, *given = _words(arguments or "") or ["mlir-opt"]
    flags = embedded_pipeline(text) or ([_with_its_options(failing_pass, given)] if failing_pass else [])
    flags = flags or [word for word in given if word.startswith("-") and not re.match(r"-o$|--?mlir-print-ir", word)]
    return (installed(tool), INPUT, *flags) if flags else ()
