"""A folder of files, and the pass that drops some."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from reducer.contracts import Case, Files, Pass, Program, Session, Stats

from .script import Script

FOLDER = "repro"


class Project(Program):
    def __init__(self, scripts: Mapping[str, Script], others: Files, entry: str = "") -> None:
        """Names start with `repro/`. With an `entry`, `{}` stands for that script and not for the folder."""
        self.scripts, self.others, self.entry = dict(scripts), others, entry

    def changing(self, scripts: Mapping[str, Script]) -> "Project":
        return Project({**self.scripts, **scripts}, self.others, self.entry)

    @property
    def name(self) -> str:
        return self.entry or FOLDER

    @cached_property
    def files(self) -> Files:
        return {**self.others, **{name: script.data for name, script in self.scripts.items()}}

    @cached_property
    def size(self) -> tuple[Any, ...]:
        sizes = [script.size for _, script in sorted(self.scripts.items())]
        return len(self.files), *(sum(size[at] for size in sizes) for at in range(3)), sizes

    @cached_property
    def stats(self) -> Stats:
        each = [script.stats for script in self.scripts.values()]
        other = sum(data.stat().st_size if isinstance(data, Path) else len(data) for data in self.others.values())
        return Stats(other + sum(s.bytes for s in each), sum(s.lines for s in each), sum(s.units for s in each))

    def listing(self) -> tuple[str, str]:
        parts = [f"# {name}\n{script.listing()[0]}" for name, script in sorted(self.scripts.items())]
        return "\n".join([*parts, *(f"# {name} (not shown)\n" for name in sorted(self.others))]), "python"


def list_files(case: Case[Project], session: Session) -> list[str]:
    return sorted(case.program.files.keys() - {case.program.entry})


def drop_files(case: Case[Project], names: Sequence[str], session: Session) -> Case[Project] | None:
    project, gone = case.program, set(names)
    scripts = {name: script for name, script in project.scripts.items() if name not in gone}
    others = {name: data for name, data in project.others.items() if name not in gone}
    return case.with_program(Project(scripts, others, project.entry)) if scripts else None


FILES = Pass("files", list_files, drop_files)
