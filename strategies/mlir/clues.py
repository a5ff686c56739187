"""What a failure says about where in the module it lies."""

import re

from reducer.contracts import TextProgram, mask

from .ir import Op, is_container, walk
from .module import Module

MOST_ERRORS = 50
_BEFORE_NAME = r'^[ \t]*+(?:%[^=\n]*+= *+)?"?'
_OP_NAME = re.compile(rf"{_BEFORE_NAME}([A-Za-z_][\w.$]*)", re.MULTILINE)


def _places(file: str, output: str) -> list[re.Match[str]]:
    return list(re.finditer(rf"{re.escape(file)}\"?:(\d+):(?:\d+\)*: error: (.*))?", output))


def error_lines(file: str, output: str) -> list[int]:
    """The lines of the first error and of those with its words. Without an error, the first line that is named."""
    hits = _places(file, output)
    errors = [hit for hit in hits if hit[2]][:MOST_ERRORS]
    alike = [hit for hit in errors if mask(hit[2]) == mask(errors[0][2])]
    return [int(hit[1]) for hit in alike or hits[:1] if int(hit[1])]


def located_op(module: Module, ran: TextProgram, output: str) -> Op | None:
    """The op of `module` that the error points at. `ran` is the text that gave the output."""
    return _op_at(module, ran.text, next(iter(error_lines(ran.name, output)), 0))


def suspected_op(module: Module, ran: TextProgram, output: str) -> Op | None:
    """An error deep in code generation points at a whole function, and the next one at the op that was being built."""
    following = [int(hit[1]) for hit in _places(ran.name, output) if hit[2]][1:2]
    ops = (_op_at(module, ran.text, line) for line in (*error_lines(ran.name, output)[:1], *following))
    return next((op for op in ops if op and not op.symbol and not is_container(op)), None)


def _op_at(module: Module, text: str, line: int) -> Op | None:
    """The text may be the module in another form, with other line numbers.

    Printing keeps the order of ops, so the third `arith.addi` of one form is the third of the other.
    """
    lines = text.split("\n", line - 1) if line else []
    start = len(text) - len(lines[-1]) if lines else 0
    if not line or len(lines) < line or not (hit := _OP_NAME.match(text, start)):
        return None
    pattern = re.compile(rf"{_BEFORE_NAME}{re.escape(hit[1])}(?![\w.$])", re.MULTILINE)
    written = [each.start() for each in pattern.finditer(text)]
    alike = [op for op in walk(module.root.children()) if hit[1] in (op.name, op.name.partition(".")[2])]
    return alike[written.index(start)] if len(alike) == len(written) else None
