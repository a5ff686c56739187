"""What all drivers share: typed records for the reducer, and running a program as Python would."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import os
import re
import runpy
import sys
from types import ModuleType
from typing import Any, Callable, Iterable, Mapping, Sequence, TypeVar

R = TypeVar("R", bound="Record")
RECORDS = "REDUCER_RECORDS"  # It names the file that takes the records, and is unset where nobody reads them.
SETTINGS = "REDUCER_SETTINGS"  # It holds the records that go the other way, one a line.


@dataclasses.dataclass(frozen=True)
class Record:
    """A fact or a setting, declared once as a frozen dataclass that both the driver and its oracle import.

    A field holds JSON or other records that its class's module names. Every array comes back as a tuple.
    """

    @classmethod
    def kind(cls) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", " ", cls.__name__).lower()

    def encode(self) -> str:
        return json.dumps({"kind": self.kind(), **vars(self)}, default=lambda x: {"@": type(x).__name__, **vars(x)})

    def tell(self) -> None:
        """Append it in one unbuffered write, because other processes write too and this one may abort."""
        with contextlib.suppress(KeyError, OSError), open(os.environ[RECORDS], "ab", buffering=0) as file:
            file.write(self.encode().encode() + b"\n")

    @classmethod
    def all_in(cls: type[R], records: Iterable[Mapping[str, Any]]) -> list[R]:
        kind = cls.kind()
        return [_decoded(cls, record) for record in records if record.get("kind") == kind]

    @classmethod
    def last_in(cls: type[R], records: Iterable[Mapping[str, Any]]) -> R | None:
        return next(reversed(cls.all_in(records)), None)

    @classmethod
    def given(cls: type[R]) -> R | None:
        """The setting of this kind, if the oracle gave the run one."""
        return cls.last_in(map(json.loads, os.environ.get(SETTINGS, "").splitlines()))


@dataclasses.dataclass(frozen=True)
class Difference(Record):
    """Two executions disagree. The core makes the signature of a failed run from this."""

    sides: str  # It names them, as in "compiled and eager".
    detail: str = ""
    excess: float = 0.0
    how: str = ""  # A candidate must keep this kind of difference.


@dataclasses.dataclass(frozen=True)
class NoComparison(Record):
    why: str


def _decoded(kind: type[R], fields: Mapping[str, Any]) -> R:
    def decode(value: Any) -> Any:
        if isinstance(value, dict) and "@" in value:
            return _decoded(getattr(sys.modules[kind.__module__], value["@"]), value)
        if isinstance(value, dict):
            return {key: decode(item) for key, item in value.items()}
        return tuple(map(decode, value)) if isinstance(value, list) else value

    return kind(**{name: decode(value) for name, value in fields.items() if name not in ("kind", "@")})


def wrap(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Make each call of `owner.name(...)` a call of `hook(original, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return hook(original, *args, **kwargs)
        except Exception as error:
            # The program's traceback should read as it does without the hook.
            trace, own = error.__traceback__, (globals(), getattr(hook, "__globals__", None))
            while trace and trace.tb_next and any(trace.tb_frame.f_globals is each for each in own):
                trace = trace.tb_next
            error.__traceback__ = trace
            raise

    setattr(owner, name, wrapper)


def run_program(words: Sequence[str], edit: Callable[[bytes], Any] = bytes) -> None:
    """Do what `python WORDS` does, for a script or `-m MODULE`. `edit` may turn a script's source into another tree."""
    if words[0] == "-m":
        sys.argv, sys.path[0] = list(words[1:]), os.getcwd()
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return
    path = os.path.abspath(words[0])
    sys.argv, sys.path[0] = list(words), os.path.dirname(path)
    with open(path, "rb") as file:
        code = compile(edit(file.read()), path, "exec", dont_inherit=True)
    # Unlike `runpy`, this leaves the script in place as `__main__`, where it can be read after it has failed.
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__ = path
    exec(code, vars(script))
