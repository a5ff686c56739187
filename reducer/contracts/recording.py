"""A recording is the one call of a compiler that failed in a job, as small programs that need only that compiler.

To watch a job, lay the files of each `Backend.hooks()` into one folder, put its subfolder SITE first on PYTHONPATH, and
name an empty folder in the variable SPOOL. The job's processes then write there:

    PROCESS/under-way                One byte for each NUMBER. It is 1 from the start of that call to its end.
    PROCESS/NUMBER/recording.json    It is written last, beside the files that it names:

        {"time": 1700000000.0, "raised": "IndexError", "message": "map::at", "is_silent": false, "env": {},
         "programs": [{"file": "program-0.py", "options": {"oracle": "triton"}, "words": [], "files": ["x.pt"]}]}

A call without `raised` was saved beforehand, and counts only if its process left it under way.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from pathlib import PurePath, PurePosixPath
from typing import Any, Protocol, TypeVar, runtime_checkable

from .case import PYTHON, Case
from .errors import ReducerError
from .jobs import Run
from .plan import Lowered, Observation
from .signature import mask

P = TypeVar("P", bound=PurePath)
SPOOL, SITE = "REDUCER_SPOOL", "reducer_probe/site"
COMPARE_EVERY = "REDUCER_COMPARE_EVERY"  # In a live job, every so many calls are compared with their reference.
INSTALLER = "reducer_probe.common.drivers.imports"  # A process that has started already calls its `install()`.
ENDER = "reducer_probe.common.drivers.hooks"  # One that goes on after it was watched calls its `end()`.
INDEX = "recording.json"
TELLING_LETTERS = 24  # Later words of a message quote the program, whose names a recording does not keep.


class Rank(IntEnum):
    """The likelier a call is to be the cause of a job's failure, the sooner it is tried."""

    FAILURE = auto()
    UNDER_WAY = auto()  # When one process fails, its launcher kills the others wherever they are.
    HANDLED = auto()  # A job may bring an error on itself, as when it probes a tool or has a fallback.
    SUSPECT = auto()


@dataclass(frozen=True)
class Recording:
    programs: tuple[Lowered, ...]  # Each may show the failure. The likeliest comes first.
    files: Mapping[str, bytes]  # These are all the files of its folder.
    time: float
    raised: str = ""  # The type of the exception, or nothing where the process ended inside the call.
    message: str = ""
    is_silent: bool = False  # It is a wrong result, which is a failure even where the job ends well.
    # The call ended well, and its programs check its results. It counts only where no compiler has failed.
    is_suspect: bool = False
    is_refusal: bool = False  # The call's input is invalid, so the suspect that wrote it comes first.
    is_rewrite: bool = False  # This suspect is cleared if what it read fails too, so it comes before any later failure.
    is_survived: bool = False  # Its process went on, and ended inside another call.

    def is_shown_by(self, run: Run) -> bool:
        if self.is_suspect:
            return bool(run.failure and (run.failure.is_comparison or run.failure.is_own_check))
        if not self.raised:
            return run.ended_by_signal or run.timed_out or run.accident == "memory"
        words = mask(self.message)[:TELLING_LETTERS]
        return not run.ok and self.raised in run.output and any(words in mask(line) for line in run.output.split("\n"))


def recordings(spool: Mapping[str, bytes]) -> list[Recording]:
    """The failures among a spool's files, the likeliest cause first."""
    found, folders = [], (PurePosixPath(name).parent for name in spool if PurePosixPath(name).name == INDEX)
    for folder, index in ranked(folders, lambda path: spool[str(path)]):
        files = {PurePosixPath(name).name: data for name, data in spool.items() if name.startswith(f"{folder}/")}
        files[INDEX] = json.dumps(index).encode()
        with suppress(LookupError, TypeError):
            env = index.pop("env", {})
            programs = tuple(_program(each, env, files) for each in index.pop("programs"))
            found.append(Recording(programs, files, **index))
    distinct: dict[object, Recording] = {}
    for each in found:
        earlier = (other for other in found if other.is_suspect and other.time < each.time and not each.is_suspect)
        writers = (other for other in earlier if each.is_refusal or other.is_rewrite)
        for blamed in (*(replace(each, programs=other.programs, files=other.files) for other in writers), each):
            distinct.setdefault(tuple((program.data, program.words) for program in blamed.programs), blamed)
    return list(distinct.values())


def ranked(folders: Iterable[P], read: Callable[[P], bytes], has_ended: bool = True) -> list[tuple[P, dict[str, Any]]]:
    """Those calls that count, with their indexes. The earliest of a rank is first, as later ones may be its echoes."""
    indexes = {}
    for folder in folders:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # A kill may have cut it short.
            rank(index := json.loads(read(folder / INDEX)))
            if "raised" in index or (has_ended and read(folder.parent / "under-way")[int(folder.name)]):
                indexes[folder] = index
    ended_in_a_call = {folder.parent for folder, index in indexes.items() if "raised" not in index}
    for folder, index in indexes.items():
        if "raised" in index and folder.parent in ended_in_a_call:
            index["is_survived"] = True
    return sorted(indexes.items(), key=lambda pair: rank(pair[1]))


def rank(index: Mapping[str, Any]) -> tuple[Rank, float]:
    words, has_raised = index["programs"][0].get("words"), "raised" in index
    is_child = bool(words) and words[0] != PYTHON
    if index.get("is_suspect"):
        return Rank.SUSPECT, float(index["time"])
    if (is_child and has_raised) or index.get("is_survived"):
        return Rank.HANDLED, float(index["time"])
    return Rank.FAILURE if is_child or has_raised else Rank.UNDER_WAY, float(index["time"])


def _program(listed: Mapping[str, Any], env: Mapping[str, str], files: Mapping[str, bytes]) -> Lowered:
    name, needed = f"recording{PurePosixPath(listed['file']).suffix}", {n: files[n] for n in listed.get("files", ())}
    return Lowered(name, files[listed["file"]], listed.get("options", {}), env, tuple(listed.get("words", ())), needed)


def replayed(found: Iterable[Recording], run: Callable[[Lowered], Observation]) -> Iterable[Observation]:
    """The first runs of those programs that fail as their calls did. Each is made only when it is asked for."""
    for recording in found:
        for program in recording.programs:
            try:
                seen = run(program)
            except ReducerError:  # It may need what this machine lacks.
                continue
            if seen.signature and recording.is_shown_by(seen.run):
                yield seen


@dataclass(frozen=True)
class BuilderCall:
    """One call of the toolchain's interface. Its values are JSON, in which an array is a tuple and these are special:

    `{"list": [...]}`, `{"dtype": name}`, `{"tensor": id, "shape": [...], "dtype": name}`, `{"graph": id}`,
    `{"inner": id}` for the native object inside a graph, and `{"opaque": type}` for what cannot be written down.
    """

    name: str
    receiver: int | None  # It is a method of this graph, or a function if this is None.
    arguments: Mapping[str, Any]  # They are in order, without those at their defaults.
    returned: bool
    result: Any = None


@runtime_checkable
class Recorder(Protocol):
    def record(self, case: Case[Any]) -> Sequence[BuilderCall]:
        """The script's own calls in order, and any made for it that were under way when it ended."""
