"""Binary search along a line of versions, some of which give no answer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..contracts import ReducerError

# Whether a version has the bug, or None where it cannot tell.
Probe = Callable[[str], bool | None]


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Boundary:
    last_old: str
    first_new: str
    skipped: list[str]  # These lie between the two, and any of them may be the change.
    new_fails: bool


def _end(version: str, probe: Probe) -> bool:
    fails = probe(version)
    if fails is None:
        raise ReducerError(f"{version} cannot be built or fails in another way, so it cannot be an end; name another.")
    return fails


def between(versions: Sequence[str], probe: Probe) -> Boundary:
    """The first and last of `versions` are the ends."""
    new_fails, old_fails = _end(versions[-1], probe), _end(versions[0], probe)
    if new_fails == old_fails:
        both = "fail alike" if new_fails else "pass"
        raise ReducerError(f"{versions[0]} and {versions[-1]} both {both}; the two ends must differ.")
    return _narrow(versions, 0, len(versions) - 1, new_fails, probe)


def galloping(versions: Sequence[str], probe: Probe) -> Boundary:
    """Steps back from the last of `versions`, twice as far each time, until one behaves otherwise."""
    new_fails, high = _end(versions[-1], probe), len(versions) - 1
    at, step, silent = high, 1, list[int]()
    while at > 0:
        at, step = max(at - step, 0), 2 * step
        fails = probe(versions[at])
        if fails == (not new_fails):
            return _narrow(versions, at, high, new_fails, probe)
        high, silent = (high, [*silent, at]) if fails is None else (at, [])
    if silent and silent[0] + 1 < high:  # The steps may have jumped over the last versions that give an answer.
        return galloping(versions[silent[0] + 1 : high + 1], probe)
    alike = "fails alike" if new_fails else "passes"
    older = f"; {len(silent)} older ones were tried, and gave no answer" if silent else ""
    raise ReducerError(f"Every release tried, back to {versions[high]}, {alike}{older}.")


def around(earlier: Sequence[str], later: Sequence[str], probe: Probe) -> list[Boundary]:
    """The nearest change before the last of `earlier`, and the nearest fix after it. At least one must be there."""
    try:
        change = galloping(earlier, probe)
    except ReducerError:
        if fix := _fix_after(earlier[-1], later, probe):
            return [fix]
        raise
    with suppress(OutOfTime):
        if fix := _fix_after(earlier[-1], later, probe):
            return [change, fix]
    return [change]


def _fix_after(version: str, later: Sequence[str], probe: Probe) -> Boundary | None:
    with suppress(ReducerError):
        if later and probe(version):
            backwards = galloping([*reversed(later), version], probe)
            return Boundary(backwards.first_new, backwards.last_old, backwards.skipped[::-1], new_fails=False)
    return None


def _narrow(versions: Sequence[str], low: int, high: int, new_fails: bool, probe: Probe) -> Boundary:
    silent: set[int] = set()
    while remaining := [at for at in range(low + 1, high) if at not in silent]:
        middle = remaining[len(remaining) // 2]
        try:
            fails = probe(versions[middle])
        except OutOfTime:
            break
        if fails is None:
            silent.add(middle)
        elif fails == new_fails:
            high = middle
        else:
            low = middle
    return Boundary(versions[low], versions[high], list(versions[low + 1 : high]), new_fails)
