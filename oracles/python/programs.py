"""Questions about a Python program's text."""

from itertools import takewhile

from reducer.contracts import Program

from ..common.command import imported_packages
from ..common.drivers.recorder import HEADING


def sources(program: Program) -> list[bytes]:
    return [data for name, data in program.files.items() if name.endswith(".py") and isinstance(data, bytes)]


def imports(program: Program) -> list[str]:
    return imported_packages(sources(program))


def mentions(program: Program, *words: bytes) -> bool:
    return any(word in text for text in sources(program) for word in words)


def is_recording(program: Program) -> bool:
    return any(text.startswith(HEADING.encode()) for text in sources(program))


def recorded_facts(program: Program) -> tuple[str, ...]:
    """The sentences that stand under a recording's heading."""
    lines = sources(program)[0].decode().splitlines()[1:] if is_recording(program) else []
    return tuple(line.removeprefix("# ") for line in takewhile(lambda line: line.startswith("# "), lines))
