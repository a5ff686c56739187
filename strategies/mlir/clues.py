"""What a failure says about where in the module it lies."""

import re
from collections import Counter
from collections.abc import Iterable

from reducer.contracts import Session

RARE = 200  # an op is rare when at most one in this many has its name


def error_line(file: str, session: Session) -> int | None:
    hit = re.search(rf"{re.escape(file)}\"?:(\d+):", session.output)
    return int(hit[1]) if hit else None


def named_ops(names: Iterable[str], session: Session) -> set[str]:
    """By a message that says `tt.scan`, or a file or frame that says `ScanOp`."""
    evidence = f"{session.signature.summary}\n{session.signature.excerpt}"
    classes = {name.lower() for name in re.findall(r"([A-Z][A-Za-z0-9]+?)Op(?![a-z])", evidence)}
    return {n for n in names if "." in n and (n in evidence or n.rpartition(".")[2].replace("_", "") in classes)}


def rare_ops(counts: Counter[str]) -> set[str]:
    most = max(counts.total() // RARE, 1)
    return {name for name, count in counts.items() if count <= most}
