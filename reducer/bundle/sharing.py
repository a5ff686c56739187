"""The one gate between a result and the files that its user may share.

`Folder.commit` passes every file through `shareable`, and the archive is packed from what that wrote. The reproducer
and its drivers alone stay as they are: they must still fail, so the search scrubs them and then tries them.
"""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..contracts.privacy import scrub

LOCAL = ".local"
UNSHARED = (LOCAL, "other", "bisect")  # These folders stay on this machine.


def shareable(name: str, content: bytes | Path, verbatim: Collection[str]) -> bytes | Path:
    if name in verbatim or name.partition("/")[0] in UNSHARED:
        return content
    text = (content.read_bytes() if isinstance(content, Path) else content).decode(errors="surrogateescape")
    if name.endswith(".json"):  # Escapes could hide a secret from the patterns, and a cut could break an escape.
        return json.dumps(_scrubbed(json.loads(text), verbatim), indent=1).encode() + b"\n"
    return scrub(text).encode(errors="surrogateescape")


def _scrubbed(value: Any, file_names: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(item, file_names) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, file_names) for item in value]
    return scrub(value) if isinstance(value, str) and value not in file_names else value
