"""Turn a Jupyter notebook into a script."""

import ast
import json
import re
from pathlib import Path, PurePosixPath

from reducer.contracts import ReducerError, read_text

from .script import check, parse
from .syntax import names

_PYTHON_CELLS = ("time", "timeit", "capture", "prun")  # The body of these cell magics is Python.
# Any cell may have such an import, but a script may have one only at its head.
_FUTURE = re.compile(r"^from __future__ import \w.*\n", re.MULTILINE)
_LOOP = "notebook_loop"
_SPECIAL = re.compile(
    r"(\s*)(?:([\w, ]+?)\s*=\s*)?(?:%(\w+)\s*(.*)|!(?!=)!?(.*)|\?+[\w.]+|[\w.]+\?+|get_ipython\(\).*)"
)


def convert(path: Path) -> tuple[str, dict[str, str]]:
    """The script, and the modules that its `%%writefile` cells make."""
    try:
        cells = [
            "".join(cell["source"]) for cell in json.loads(read_text(path))["cells"] if cell["cell_type"] == "code"
        ]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ReducerError(f"{path} is not a Jupyter notebook of format 4; save it again from Jupyter.") from None
    parts, modules = [], {}
    for cell in cells:
        cell = cell.replace("\r\n", "\n").strip("\n")
        if cell.startswith("%%"):
            head, _, cell = cell.partition("\n")
            magic, *words = head[2:].split() or [""]
            if magic in ("writefile", "file") and words and words[-1].endswith(".py"):
                modules[PurePosixPath(words[-1]).name] = cell + "\n"
            if magic not in _PYTHON_CELLS:
                continue
        parts.append(_python(cell))
    if not any(part.strip() for part in parts):
        raise ReducerError(f"{path} has no Python cell.")
    text = "\n\n".join(parts) + "\n"
    needs = {
        "os.environ[": "import os\n",
        "subprocess.getoutput(": "import subprocess\n",
        f"{_LOOP}.": f"import asyncio\n{_LOOP} = asyncio.new_event_loop()\n",
        "display(": "display = print\n",
    }
    first = [*_FUTURE.findall(text), *(line for use, line in needs.items() if use in text)]
    return "".join(first) + _FUTURE.sub("", text), modules


def _python(cell: str) -> str:
    """Only a line that Python refuses is taken for a magic: `%` can also start a line of a string or a long sum."""
    lines = cell.split("\n")
    lines = [_plain(line) if line.lstrip().startswith("get_ipython()") else line for line in lines]
    while True:
        try:
            return _without_top_level_await("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if (plain := _plain(lines[at])) != lines[at]:
                while lines[at].endswith("\\") and at + 1 < len(lines):
                    lines[at] = lines.pop(at + 1)
                lines[at] = plain
                continue
        return "\n".join(lines)


def _without_top_level_await(cell: str) -> str:
    """Jupyter runs a cell inside an event loop. In a script, each statement that awaits becomes a coroutine."""

    def awaits(statement: ast.stmt) -> bool:
        try:
            check(ast.unparse(statement))
        except SyntaxError as error:
            return "await" in error.msg or "async" in error.msg
        return False

    def in_loop(statement: ast.stmt) -> str:
        function = ast.parse("async def cell(): pass").body[0]
        bound = sorted(names(statement, ast.Store))
        vars(function)["body"] = [ast.Global(bound), statement] if bound else [statement]
        return f"{ast.unparse(function)}\n{_LOOP}.run_until_complete(cell())"

    body = parse(cell).body
    if not re.search(r"\b(?:await|async)\b", cell) or not any(map(awaits, body)):
        return cell
    return "\n".join(in_loop(each) if awaits(each) else ast.unparse(each) for each in body)


def _plain(line: str) -> str:
    if not (special := _SPECIAL.fullmatch(line)):
        return line
    indent, target, magic, rest, command = special.groups()
    if magic in _PYTHON_CELLS:
        return indent + (f"{target} = " if target else "") + re.sub(r"^(?:-[nr] ?\d+\s+|-[a-z]\s+)*", "", rest)
    if magic in ("env", "set_env") and (setting := re.fullmatch(r"(\w+)\s*[= ]\s*(.*)", rest)):
        return f"{indent}os.environ[{setting[1]!r}] = {setting[2]!r}"
    if not target:
        return f"{indent}pass"
    if magic and magic not in ("sx", "system"):
        raise ReducerError(f"Only Jupyter knows the value in `{line.strip()}`; write that line in Python.")
    fields = "f" if re.search(r"\{\w+\}", command or rest or "") else ""  # Jupyter fills in the values of variables.
    return f"{indent}{target} = subprocess.getoutput({fields}{command or rest or ''!r}).splitlines()"
