"""Native stack dumps, as LLVM, glibc, the sanitizers and gdb print them, with symbols or without."""

import ctypes
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby

from ..contracts import Frame, Signature, mask
from ..contracts.matching import PAGE_BYTES
from ..contracts.signature import CAUSE_LENGTH, MAIN_LINE, SUMMARY_LENGTH, without_templates
from .hit import TELLING, Hit, line_at, one_line, without_echo

_FRAME = re.compile(
    r"^[ \t]*(?:#(?P<number>\d+) +|(?P<index>\d+) +(?P<module>\S+) +"
    r"|[^\s(]+\((?P<mangled>[\w.]*)(?:\+0x[0-9a-f]+)?\) ?\[)"  # This is the form of glibc's backtrace_symbols.
    r"0x(?P<address>[0-9a-f]{6,16})\b(?P<rest>.*)",
    re.MULTILINE,
)
_BANNER = re.compile(r"^[ \t]*(?:PLEASE submit a bug report|Please report issues to|Stack dump:).*", re.MULTILINE)
_SHELL = re.compile(r"Segmentation fault|Floating point exception|Bus error|Illegal instruction|Aborted(?= \(core)")
_SIGNALS = {"Se": "SIGSEGV", "Fl": "SIGFPE", "Bu": "SIGBUS", "Il": "SIGILL", "Ab": "SIGABRT"}
_HANDLER = re.compile(r"PrintStackTrace|SignalHandler|__restore_rt|_sigtramp|libc[.-]|libpthread|libsystem_")
_C_LIBRARY = re.compile(
    r"libc[.-]|libpthread|libsystem_|/sysdeps/|\./(?:nptl|stdlib|assert|malloc|string)/"
    r"| (?:in )?(?:__\w+|raise|abort)\b"
)
_PLUMBING = re.compile(r"\bwalk$|function_ref|callback_fn|^std::|^llvm::(?:detail|Small|Dense)")
_DRIVER = re.compile(r"PassAdaptor|PassManager|OptMain|^main$|^_start$")
# A release build prints why it is about to die, and then dies at a random place.
_COMPLAINT = re.compile(
    r"\b(?:not|cannot|can't|invalid|unsupported|unexpected|unknown|unhandled|unimplemented|illegal|must|expected)\b",
    re.IGNORECASE,
)
_CHATTER = re.compile(r"(?i)warning|remark|note:|info\b|\b(?:I|my|we)\b|[?:]$|^[%#}]")
# glibc notices damage long after its cause, and says the same for every bug.
_DAMAGE = re.compile(
    r"\*\*\* .* detected|(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): |double free|corrupted "
)
SAME_DUMP = 6000  # So many characters may lie between the pieces of one dump, such as a frame's templates.
TOP_OF_A_DUMP, LONGEST_SYMBOL = 20_000, 3000  # These are characters too.
HANDLER_FRAMES = 5  # A signal's handler has up to so many frames above the one that faults.
KEPT_FRAMES, SHOWN_FRAMES = 8, 5  # Deeper frames are alike for most bugs of a tool.
SHOWN_LINES, FRAME_LENGTH = 10, 180  # An excerpt has so many lines of a sanitizer's report, and so much of a frame.


def last_words(text: str, position: int) -> str | None:
    """The line before `position`, if it reads as a complaint."""
    start = line_at(text, position)[0]
    line = text[line_at(text, start - 1)[0] : start].strip() if start else ""
    if _DAMAGE.match(line):
        start = line_at(text, start - 1)[0]
        line = text[line_at(text, start - 1)[0] : start].strip() if start else ""
    is_complaint = _COMPLAINT.search(line[:TELLING]) and not _CHATTER.search(without_echo(line[:TELLING]))
    return line[:MAIN_LINE] if is_complaint else None


@lru_cache(maxsize=4096)
def demangled(symbol: str) -> str:
    with suppress(OSError):
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        demangle.restype = ctypes.c_char_p
        if symbol.startswith("_Z") and (name := demangle(symbol.encode(), None, None, None)):
            return str(name.decode())
    return symbol


def _symbol(rest: str) -> str:
    name = without_templates(rest[:LONGEST_SYMBOL].replace("(anonymous namespace)::", "").strip().removeprefix("in "))
    words = re.split(r"\(| \+ \d| \.?/", " " + name)[0].split()
    # The op's class changes as the input shrinks; the method that faults does not.
    return re.sub(r"(?:\w+::)*[A-Z]\w*Op::", "Op::", words[-1]) if words and not words[-1].startswith("?") else ""


def _below_handler(lines: list[re.Match[str]]) -> list[re.Match[str]]:
    handler = [at for at, line in enumerate(lines[:HANDLER_FRAMES]) if _HANDLER.search(line[0])]
    return lines[max(handler, default=-1) + 1 :]


def _frames(lines: list[re.Match[str]]) -> list[Frame]:
    """From the faulting frame down to the pass manager, without libc and traversal helpers."""
    frames: list[Frame] = []
    for line in lines:
        rest = line["rest"] if line["mangled"] is None else demangled(line["mangled"])
        frame = Frame(_symbol(rest), int(line["address"], 16) % PAGE_BYTES)
        if frames and _DRIVER.search(frame.symbol):
            break
        if not _C_LIBRARY.search(line[0]) and not (frames and _PLUMBING.search(frame.symbol)):
            frames.append(frame)
    return [frame for frame, _ in groupby(frames)][:KEPT_FRAMES]


def _names(frames: Sequence[Frame]) -> list[str]:
    named = (frame.symbol for frame in frames if frame.symbol and not _PLUMBING.search(frame.symbol))
    return list(dict.fromkeys(named))[:2]


def leading_symbols(text: str) -> list[str]:
    return next((_names(_frames(lines)) for lines in _dumps(text)), [])


def _dumps(text: str) -> Iterator[list[re.Match[str]]]:
    dump: list[re.Match[str]] = []
    for line in _FRAME.finditer(text):
        if dump and (int(line["number"] or line["index"] or 1) == 0 or line.start() - dump[-1].end() > SAME_DUMP):
            yield dump
            dump = []
        dump.append(line)
    if dump:
        yield dump


def excerpt(text: str, start: int) -> str:
    lines = text[line_at(text, start)[0] : start + TOP_OF_A_DUMP].split("\n")
    return "\n".join(line[:SUMMARY_LENGTH] for line in lines[:SHOWN_LINES])


def find(text: str) -> Iterator[Hit]:
    pieces = [(banner.start(), banner.end(), []) for banner in _BANNER.finditer(text)]  # type: ignore[var-annotated]
    pieces += [(dump[0].start(), dump[-1].end(), dump) for dump in _dumps(text)]
    crashes: list[tuple[int, int, list[re.Match[str]]]] = []
    for start, end, lines in sorted(pieces, key=lambda piece: piece[0]):
        if crashes and not crashes[-1][2] and start - crashes[-1][1] < SAME_DUMP:
            start = crashes.pop()[0]
        crashes.append((start, end, lines))
    for start, end, lines in crashes:
        yield Hit(start, end, _signature(last_words(text, start), lines))
    for hit in _SHELL.finditer(text) if not crashes else ():
        yield Hit(*hit.span(), bare_signal(_SIGNALS[hit[0][:2]]))


def bare_signal(name: str) -> Signature:
    return Signature("signal", f"{name} with no stack trace", name)


def stack_summary(what: str, frames: Sequence[Frame]) -> str:
    names = _names(frames)
    return f"{what} in {', called from '.join(names)}" if names else f"{what} with no symbols in its stack"


def _signature(complaint: str | None, lines: list[re.Match[str]]) -> Signature:
    if complaint:
        message = without_echo(complaint)
        return Signature(
            "assertion", one_line(message), mask(message)[:CAUSE_LENGTH], excerpt=complaint, message=message
        )
    frames = _frames(_below_handler(lines))
    names, offsets = _names(frames), {frame.offset for frame in frames}
    shown = [line for line in lines if int(line["address"], 16) % PAGE_BYTES in offsets][:SHOWN_FRAMES]
    # With no symbol, the callers' return addresses name it: the top address moves with the input.
    place = "" if names else " ".join(f"{frame.offset:03x}" for frame in frames[1:3] or frames)
    text = "\n".join(one_line(line[0], FRAME_LENGTH) for line in shown)
    return Signature(
        "signal", stack_summary("crash", frames), " ".join(names), place, frames=tuple(frames), excerpt=text
    )
