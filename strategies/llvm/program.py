"""The two forms of an LLVM module."""

from dataclasses import dataclass
from typing import Any

from reducer.contracts import Files, Program, Stats, Text

MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # The second starts the wrapper that Apple's tools write.


class Assembly(Text):
    language = "llvm"


@dataclass(frozen=True)
class Bitcode(Program):
    data: bytes

    @property
    def name(self) -> str:
        return "repro.bc"

    @property
    def files(self) -> Files:
        return {self.name: self.data}

    @property
    def size(self) -> tuple[Any, ...]:
        return len(self.data), self.data

    @property
    def stats(self) -> Stats:
        return Stats(len(self.data), 1, 1)

    def listing(self) -> tuple[str, str]:
        return f"; {len(self.data):,} bytes of bitcode. `llvm-dis {self.name}` shows them.\n", "llvm"
