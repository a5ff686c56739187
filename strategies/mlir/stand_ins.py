"""Makes a value from nothing, where no argument can be added and no earlier value has the right type."""

import re
from functools import lru_cache

from . import dialects
from .ir import Generic, Op, fresh_uid, walk

_NUMERIC = re.compile(r"(?P<shape>(?:tensor|vector)<(?:\d+x)*)?(?P<element>index|[su]?i\d+|[bt]?f\d+\w*|complex<f\d+>)")


def stand_in(name: str, kind: str, function: Op) -> Op:
    """A constant if the type has a literal, and otherwise a placeholder."""
    literal = _literal(kind)
    if not literal:
        return Generic.of(fresh_uid(name), dialects.PLACEHOLDER, [], [(name, kind)])
    return constant(name, kind, literal, function)


def constant(name: str, kind: str, literal: str, function: Op) -> Op:
    op, template = _constant_op(function)
    return Generic.of(fresh_uid(name), op, [], [(name, kind)]).but(parts=(template % f"{literal} : {kind}", ""))


def _literal(kind: str) -> str | None:
    """An index of 0 is in bounds. Any other number is 1, which is safe to divide by and folds less than 0 does."""
    if not (hit := _NUMERIC.match(kind)):
        return None
    element = hit["element"]
    number = "0" if element == "index" else "(1.0,0.0)" if "<" in element else "1.0" if "f" in element else "1"
    return f"dense<{number}>" if hit["shape"] else None if "<" in element else number


@lru_cache(maxsize=4)
def _constant_op(function: Op) -> tuple[str, str]:
    """Its name, and the text around its value. Releases before 17 cannot read the `<{...}>` of properties."""
    present = {op.name.partition(".")[0] for op in walk([function])} | {""}
    name = next(op for dialect, op in dialects.CONSTANTS.items() if dialect in present)
    return name, " <{value = %s}>" if "<{" in function.text else " {value = %s}"
