"""LLVM's tools, run by the user's own command."""

from reducer.contracts import Program, Request

from ..common.command import CommandOracle


class LlvmOracle(CommandOracle):
    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 0
