"""Brings what earlier releases stored up to date as it is opened. Nothing else knows of them."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ..contracts import Signature, matches
from ..signatures.scan import failures

# The first comparison of ONNX models wrote no records, and only printed this.
_WRONG_RESULT = re.compile(r"Wrong result against (\w+) in .*, (values|shape|emptiness|finiteness): ")


def current_settings(stored: Mapping[str, str]) -> dict[str, str]:
    """`--set against=` has become `--against`. A bundle's command holds the reference anyway."""
    return {key: value for key, value in stored.items() if key != "against"}


def is_stored_bug(stored: Signature, seen: Signature | None) -> bool:
    """Whether a failure is the stored one, which an earlier release may have named otherwise."""
    if not seen:
        return False
    if line := _WRONG_RESULT.match(seen.message):
        return stored.cause in (seen.cause, f"onnxruntime {line[1]} {line[2]}")
    reread = failures(stored.excerpt)[:1] if stored.kind in ("diagnostic", "exception", "assertion") else []
    reread = [replace(each, frames=stored.frames) for each in reread]
    # A script's own failed comparison has since become a difference that the back end measures, and a tool that failed
    # in a child process has since been named by its own words.
    is_sharpened = seen.kind == "mismatch" or (seen.raised == "CalledProcessError" and seen.raised not in seen.cause)
    is_renamed = is_sharpened and bool(seen.raised) and stored.cause.startswith(seen.raised)
    return is_renamed or any(matches(each, seen, "release") for each in (stored, *reread))
