"""Undoes what terminals, CI systems, launchers and Markdown do to a log."""

import html
import re
from collections import Counter

_COLOUR = re.compile(r"(?:\x1b|␛|\^\[|\\x1b|\\033|\ufffd)\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\n]{0,500}\x07|\[[0-9;]{1,12}m(?![\w\]])")
_PREFIX = re.compile(
    r"""^(?:
      (?:[^\t\n]{1,100}\t[^\t\n]{1,100}\t)?\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]?(?:\ \d\d[OE]\+?)?(?:\ |$)  # CI time stamp
    | \[\d\d:\d\d:\d\d(?:\.\d+)?\]\ ? | \d\d:\d\d:\d\d(?:\.\d+)?\ {1,2}
    | \#\d+\ \d+\.\d+\  # docker build
    | \[(?:rank|default|gpu)\ ?\d+\]:?\ ? | \[\d+,\d+\]<std(?:out|err)>: | \[\d+\]:\ ?  # torchrun, mpirun
    | \([\w .-]{1,60}\ pid=\d+[^)\n]{0,60}\)\ ?  # Ray, vLLM
    | (?:ERROR|WARNING|INFO)\ \d\d-\d\d\ \d\d:\d\d:\d\d\ \[?[\w./]+:\d+\]\ ?
    | [EWI]\d{4}\ \d\d:\d\d:\d\d\.\d+\ +\d+\ [\w./-]+:\d+\]\ (?:\[\d+/\d+\]\ )?  # glog
    | \#\#\[error\]
    )+""",
    re.MULTILINE | re.VERBOSE,
)
_QUOTE = re.compile(r"^(?:> ?)+", re.MULTILINE)
_LINK = re.compile(r"\[([^\[\]\n]{1,500})\]\((?:[\w+.-]+:|[/~])(?:[^()\s]|\([^()\s]*\)){0,2000}\)")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|#39|#x27);")
_WIDTHS = range(60, 321)


def clean_log(text: str) -> str:
    """Keeps the content of each line as the program wrote it, so that IR in a log stays IR."""
    text = text.replace("\0", "").replace("\ufeff", "").replace("\xa0", " ")
    text = _COLOUR.sub("", re.sub(r"\r+\n|\r", "\n", text))
    text = _PREFIX.sub("", _unwrap(text))
    if 2 * len(_QUOTE.findall(text)) > text.count("\n"):
        text = _QUOTE.sub("", text)
    text = _ENTITY.sub(lambda hit: html.unescape(hit[0]), _LINK.sub(r"\1", text))
    return _unwrap(text)


def _unwrap(text: str) -> str:
    """Join lines that a terminal broke: the sign is that the longest lines all have one length."""
    lines = text.split("\n")
    lengths = Counter(len(line) for line in lines if not _is_rule(line))
    width = max(lengths, default=0)
    full = {line for line in lines if len(line) == width} if width in _WIDTHS else ()
    if len(full) < (1 if width in (80, 100, 120, 132) else 3):
        return text
    return "".join(line if len(line) == width and not _is_rule(line) else line + "\n" for line in lines)


def _is_rule(line: str) -> bool:
    """A heading drawn to the terminal's width fills a line without being broken."""
    return line.startswith(("===", "___", "_ _ ", "---", "!!!")) or line.endswith("%]")
