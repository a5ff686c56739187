"""The name of a failure, and when two failures are one bug."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from .privacy import scrub

Kind = Literal["assertion", "diagnostic", "exception", "signal", "hang", "memory", "mismatch", "custom"]

# One bug faults at neighbouring instructions as the input changes: which operand is null first.
NEARBY_BYTES = 48
CLEAR_EXCESS = 10.0

_CONDITION = re.compile(r"\d+: (.*)")  # The detail of a failed `assert` is its line and its condition.
_OPERATOR = re.compile(r"[=!<>]=|\s[<>]\s|\b\d+")
_OF_THE_ALLOCATOR = re.compile(r"out of memory|bad_alloc|(?:free|alloc)\(\): |double free|corrupted ")
_BRACKETED = re.compile(r"<[^<>]*>")
_CHANGING = re.compile(
    r"""(?:\w+://)?(?<![\w)\]])(?:[A-Za-z]:|~|\.{1,2})?(?:[\w.+@-]*[/\\])+[\w.+@-]+(?::\d+)*  # a path
    | \b0x[0-9a-fA-F]+ | \b(?=[a-f]*\d)[0-9a-f]{8,}\b  # an address or a hash
    | [%@^][\w.$#-]+  # a value, symbol or block
    | \b(?:\d+x|\?x)+  # a shape
    | \d+""",
    re.VERBOSE,
)


def mask(message: str) -> str:
    """The words of a message that shrinking, pasting and another machine leave alone.

    Markdown eats `<...>` and terminals wrap lines, so angle brackets, punctuation and spacing go too. Private
    words go first, because no later scrubbing could find them among the joined letters.
    """
    message = scrub(message[:1000]).replace("PRIVATE_ADDRESS", "").replace("->", " ")
    for _ in range(8):
        message, count = _BRACKETED.subn("", message)
        if not count:
            break
    return "".join(re.findall(r"[^\W_]+", _CHANGING.sub(" ", message)))


@dataclass(frozen=True)
class Frame:
    symbol: str  # It is empty where the build has no symbols.
    offset: int  # This is the address within its page, which address randomisation leaves alone.


@dataclass(frozen=True)
class Signature:
    """Three ever stricter layers: `cause` holds across versions, `place` in one, `detail` in a search."""

    kind: Kind
    summary: str  # This one line is for people.
    cause: str  # These are the masked words of the failure.
    place: str = ""  # A line number or an offset tells bugs apart where the cause alone cannot.
    detail: str = ""  # A candidate must keep this, though two reports of one bug may differ in it.
    frames: tuple[Frame, ...] = ()  # These are the top frames of a native stack.
    excerpt: str = ""  # These lines of the output show the failure.
    # Code that needs to know what was said reads these two, and never the summary.
    raised: str = ""  # This is the type of an exception.
    message: str = ""  # These are the toolchain's own words.
    origin: str = ""  # The file of an exception's innermost frame.
    function: str = ""  # That frame's function.
    reason: str = ""  # What the lines after an error add to it, masked. A candidate must keep it.
    excess: float = 0.0  # How many times a difference exceeds its noise, or 0 where that was not measured.

    @property
    def is_own_check(self) -> bool:
        """Whether the program's own `assert`, or a testing library on its behalf, is what fails."""
        own = self.origin.startswith("repro") or "/testing/" in self.origin
        return self.raised == "AssertionError" and own

    @property
    def is_weak(self) -> bool:
        """Whether almost any broken program could fail in these words, as with a refusal, a hang or a difference."""
        return self.kind not in ("assertion", "signal", "exception") or self.is_bare_signal or self.is_own_check

    @property
    def is_bare_signal(self) -> bool:
        """Whether the signal's name is all that is known."""
        return self.kind == "signal" and self.cause.startswith("SIG")

    @property
    def may_wander(self) -> bool:
        """Whether a bad pointer may be behind it, which can fail in another place or way on the next run."""
        return self.kind == "signal" or (self.kind == "assertion" and bool(_OF_THE_ALLOCATOR.search(self.summary)))

    @property
    def is_in_header(self) -> bool:
        """Whether it is an assertion in a C++ header, such as a container's, which many bugs end in."""
        return self.kind == "assertion" and self.cause.partition(" ")[0].endswith((".h", ".hh", ".hpp", ".inc", ".inl"))

    @property
    def id(self) -> str:
        return hashlib.sha1(f"{self.cause}|{self.place}".encode()).hexdigest()[:12]

    def same_bug(self, other: "Signature") -> bool:
        """The test for another version of the toolchain. A stack with no symbols cannot be told from any other."""
        blind = self.kind == other.kind == "signal" and not (self.cause and other.cause)
        conditions = [_CONDITION.match(each.detail) for each in (self, other) if each.kind == "assertion"]
        shapes = {tuple(_OPERATOR.findall(each[1].partition('"')[0])) for each in conditions if each}
        return blind or (self.cause == other.cause and len(shapes) < 2) or self._same_but_moved(other)

    def same_failure(self, other: "Signature") -> bool:
        """The test within one build, which keeps a search from slipping into another bug."""
        if self.frames and other.frames and self.is_in_header and not self._same_callers(other):
            return False
        if self.frames and other.frames and self.kind == other.kind == "signal":
            return self._same_addresses(other) or (self.cause == other.cause and self._same_symbols(other))
        # A difference may shrink with the program, but it must stay clear of the noise.
        clear = not other.excess or other.excess >= min(CLEAR_EXCESS, self.excess**0.5)
        alike = (self.cause, self.place, self.detail) == (other.cause, other.place, other.detail)
        return clear and self.reason in ("", other.reason) and (alike or self._same_but_moved(other))

    def _same_but_moved(self, other: "Signature") -> bool:
        """Whether a library's function raised this, and its copy in the reproducer raised the other."""
        moved = other.origin.startswith("repro") and "-packages/" in self.origin and bool(self.function)
        return moved and all(
            mask(getattr(self, name)) == mask(getattr(other, name)) for name in ("raised", "function", "message")
        )

    def _same_addresses(self, other: "Signature") -> bool:
        (top, *callers), (other_top, *other_callers) = self.frames[:2], other.frames[:2]
        near = (top.offset - other_top.offset + NEARBY_BYTES) % 4096 <= 2 * NEARBY_BYTES
        named_apart = (
            bool(top.symbol and other_top.symbol) and self.cause != other.cause and top.offset != other_top.offset
        )
        return near and not named_apart and [f.offset for f in callers] == [f.offset for f in other_callers]

    def _same_callers(self, other: "Signature") -> bool:
        """A symbolised stack lacks some helpers' frames, so the top of either may be looked for in the other."""
        own, others = (list(dict.fromkeys(frame.offset for frame in each.frames)) for each in (self, other))
        return set(own[:2]) <= set(others) or set(others[:2]) <= set(own)

    def _same_symbols(self, other: "Signature") -> bool:
        return bool(self.frames[0].symbol and other.frames[0].symbol)


def difference(sides: str, detail: str = "", excess: float = 0.0) -> Signature:
    """Two executions of one program disagree. `sides` names them, as in "compiled and eager"."""
    cause = f"{sides} results differ"
    return Signature("mismatch", cause, cause, excerpt=detail, message=detail, excess=excess)
