"""Brings what earlier releases stored up to date as it is opened. Nothing else knows of them."""

from ..contracts import Signature, matches
from ..signatures.scan import failures


def is_stored_bug(stored: Signature, seen: Signature | None) -> bool:
    """Whether a failure is the stored one, which an earlier release may have named otherwise."""
    if not seen:
        return False
    reread = failures(stored.excerpt)[:1] if stored.kind in ("diagnostic", "exception") else []
    # A script's own failed comparison has since become a difference that the back end measures, and a tool that failed
    # in a child process has since been named by its own words.
    is_sharpened = seen.kind == "mismatch" or (seen.raised == "CalledProcessError" and seen.raised not in seen.cause)
    is_renamed = is_sharpened and bool(seen.raised) and stored.cause.startswith(seen.raised)
    return is_renamed or any(matches(each, seen, "release") for each in (stored, *reread))
