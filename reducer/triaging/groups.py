"""Groups inputs by bug, and knows a bug of an earlier night again."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..bundle.folder import is_bundle
from ..bundle.migrations import is_stored_bug
from ..bundle.report import Report, signature_from
from ..contracts import ReducerError, Signature, matches
from .survey import Sighting

RECORD = "bugs.json"


@dataclass(eq=False)
class Group:
    signature: Signature
    command: str = ""
    id: str = ""
    inputs: list[str] = field(default_factory=list)  # The most promising one comes first.
    aliases: list[Signature] = field(default_factory=list)  # The bug's other signatures, such as one with no symbols.
    bundle: Path | None = None
    known: bool = False
    problem: str | None = None  # Why it has no bundle.

    @property
    def signatures(self) -> list[Signature]:
        return [self.signature, *self.aliases]

    @property
    def report(self) -> Report | None:
        with suppress(ReducerError):
            return Report.read(self.bundle) if self.bundle else None
        return None

    @property
    def result(self) -> tuple[bytes, list[str]] | None:
        """The reproducer and its command, once it is shrunk."""
        report = self.report
        if not report or report.status == "interrupted" or not (report.bundle / report.repro).is_file():
            return None
        return (report.bundle / report.repro).read_bytes(), report.command

    def has(self, signature: Signature, command: str) -> bool:
        """Within one night the build is the same, so the test is strict."""
        return (command == self.command or not says_nothing(signature)) and any(
            matches(each, signature, "build") for each in self.signatures
        )

    def recurs_as(self, other: "Group") -> bool:
        """Between nights, lines and addresses move."""
        pairs = ((old, new) for old in self.signatures for new in other.signatures if not says_nothing(new))
        named = any(
            is_stored_bug(old, new) and old.reason in ("", new.reason)
            if old.cause and new.cause
            else matches(old, new, "build")
            for old, new in pairs
        )
        return named or (self.result is not None and self.result == other.result)

    def absorb(self, other: "Group") -> None:
        self.inputs += [name for name in other.inputs if name not in self.inputs]
        self.aliases += [each for each in other.signatures if each not in self.signatures]


def says_nothing(signature: Signature) -> bool:
    """Every hang has one signature, whatever its cause, and so has every difference."""
    return signature.kind in ("hang", "memory", "mismatch", "custom") or signature.is_bare_signal


def grouped(sightings: Iterable[Sighting]) -> list[Group]:
    groups: list[Group] = []
    for each in sorted(sightings, key=lambda each: each.bytes):
        if each.signature:
            group = next((group for group in groups if group.has(each.signature, each.command)), None)
            if not group:
                groups.append(group := Group(each.signature, each.command))
            group.inputs.append(each.input)
    return groups


def write(folder: Path, groups: Iterable[Group]) -> bytes:
    """Paths are relative, so that a night's folder can be moved or restored from a cache."""
    records = [{**asdict(each), "bundle": each.bundle and os.path.relpath(each.bundle, folder)} for each in groups]
    return json.dumps(records).encode()


def read(folder: Path) -> list[Group]:
    """The bugs of an earlier triage, or of any folder of bundles."""
    try:
        records = json.loads((folder / RECORD).read_text(encoding="utf-8-sig"))
        return [
            Group(
                **record
                | {
                    "signature": signature_from(record["signature"]),
                    "aliases": [signature_from(each) for each in record["aliases"]],
                    "bundle": record["bundle"] and Path(os.path.abspath(folder / record["bundle"])),
                }
            )
            for record in records
        ]
    except FileNotFoundError:
        bundles = [folder] if is_bundle(folder) else sorted(path.parent for path in folder.glob("*/report.json"))
        signatures = (Report.read(bundle).signature for bundle in bundles)
        return [Group(each, id=each.id, bundle=path.absolute()) for each, path in zip(signatures, bundles, strict=True)]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ReducerError(f"{folder / RECORD} is damaged ({type(error).__name__}: {error}).") from None
