"""LLVM IR."""

from reducer.contracts import Request

from ..text import TextStrategy


class LlvmStrategy(TextStrategy):
    def claims(self, request: Request) -> int:
        return 10 if request.suffix == ".ll" else 0
