"""A command as one flat list of steps, however many `-opt` tools its passes are spread over.

The stages after the last `-opt` tool, such as `mlir-translate | llc`, are one last step, which is never dropped.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile

from . import NEEDED_TO_PARSE, pass_pipeline, role, shell


class Steps:
    def __init__(self, words: Sequence[str], reference: str | None = None) -> None:
        """The passes that the `reference` line has too are no steps: they only lower the program so that it can run."""
        self._words, stages = tuple(words), shell.stages(words)
        roles = ("opt", None) if len(stages) == 1 else ("opt",)  # A lone unknown tool may be a wrapper of `mlir-opt`.
        self._opts = list(takewhile(lambda stage: role(stage[0]) in roles, stages))
        self._rest = stages[len(self._opts) :]
        tools = shell.tools(("sh", "-c", reference)) if reference else []
        shared = Counter(each.lstrip("-") for stage in tools for each in pass_pipeline.passes(stage))
        self._own: list[tuple[int, int, str]] = []  # Each is a stage, a position among its passes, and a pass.
        for at, stage in reversed(list(enumerate(self._opts))):
            for position, text in reversed(list(enumerate(pass_pipeline.passes(stage)))):
                shared[text.lstrip("-")] -= 1
                self._own[:0] = [(at, position, text)] if shared[text.lstrip("-")] < 0 else []
        self.ends_in_tool = bool(self._opts and self._rest and not reference)
        self.names = [text for _, _, text in self._own]
        if self.ends_in_tool:
            self.names.append(shell.text_of(self._rest))

    def keeping(self, positions: Collection[int]) -> tuple[str, ...]:
        """The command with only these steps. A stage that is left without passes goes too."""
        gone = {each[:2] for at, each in enumerate(self._own) if at not in positions}
        opts = [
            pass_pipeline.keeping(stage, [n for n in range(len(pass_pipeline.passes(stage))) if (at, n) not in gone])
            for at, stage in enumerate(self._opts)
        ]
        stages = [*filter(pass_pipeline.passes, opts), *self._rest] or opts[:1]
        return shell.joined(shell.reading_input(stages)) if opts else self._words

    def first(self, count: int) -> list[shell.Stage]:
        """The stages that run only the first `count` steps, with no flags but those that parsing needs."""
        stages = []
        for at, stage in enumerate(self._opts):
            if positions := [position for owner, position, _ in self._own[:count] if owner == at]:
                tool, *words = pass_pipeline.keeping(stage, positions)
                needed = (word for word in words if NEEDED_TO_PARSE.match(word) or pass_pipeline.passes(["", word]))
                stages.append((tool, *needed))
        return shell.reading_input([*stages, *(self._rest if count > len(self._own) else ())])
