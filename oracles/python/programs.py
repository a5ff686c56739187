"""Questions about a Python program's text, and scripts that a back end writes itself."""

from itertools import takewhile

from reducer.contracts import Program, TextProgram

from ..common.command import imported_packages
from ..common.drivers.recorder import HEADING


class Written(TextProgram):
    """A text of the back end's own making, such as its canary. It is run and never shrunk."""

    name, units, text = "", 0, ""

    def __init__(self, text: str, name: str = "repro.py") -> None:
        self.text, self.name = text, name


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
