"""against.py TOLERANCE REFERENCE COMMAND...: run both, and compare what they print and the data that they write.

REFERENCE is a shell line, or "-" for COMMAND itself. It runs on the toolchain of $AGAINST_PYTHON if that is set.
Exits 1 if the results differ, 0 if they agree, and 2 if there is nothing sound to compare.
"""

from __future__ import annotations

import ast
import io
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import NoReturn

NUMBER = re.compile(r"((?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b))", re.IGNORECASE)
DATA = (".npy", ".npz", ".csv", ".tsv", ".txt", ".json", ".out", ".dat", ".bin", ".raw")
FORMATS = {"f2": "e", "f4": "f", "f8": "d", "c8": "f", "c16": "d", "i4": "i", "i8": "q", "i1": "b", "u1": "B"}
HUGE = 1e9


def end(status: int, sentence: str, **record: object) -> NoReturn:
    print(sentence)
    if "REDUCER_RECORDS" in os.environ:
        with open(os.environ["REDUCER_RECORDS"], "a") as records:
            print(json.dumps(record), file=records)
    sys.exit(status)


def refuse(why: str) -> NoReturn:
    end(2, f"Nothing was compared: {why}", kind="no comparison", why=why)


def results(side: str, command: list[str], env: dict[str, str]) -> dict[str, bytes]:
    """Each side runs in a copy of this folder, so that neither sees what the other wrote."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        shutil.copytree(".", folder, symlinks=True)
        before = {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True)
        if done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()[-600:]
            refuse(f"the {side} ends with status {done.returncode}: {said}")
        new = (path for path in folder.rglob("*") if path.is_file() and before.get(path) != path.stat().st_mtime_ns)
        written = {str(path.relative_to(folder)): path.read_bytes() for path in sorted(new)}
    # A compiled program or a piece of IR is a step on the way, and differs by design.
    data = {name: each for name, each in written.items() if name.endswith(DATA) and not each.startswith(b"\x7fELF")}
    found = {"the output": done.stdout, **data} if done.stdout.strip() or data else written
    for name in [name for name in found if name.endswith(".npz")]:
        with zipfile.ZipFile(io.BytesIO(found.pop(name))) as archive:
            found.update({f"{name}/{member}": archive.read(member) for member in archive.namelist()})
    return found


def parsed(data: bytes) -> tuple[object, list[float]]:
    """What must be equal, and the numbers that must be close."""
    if data.startswith(b"\x93NUMPY\x01"):
        start = 10 + int.from_bytes(data[8:10], "little")
        header = ast.literal_eval(data[10:start].decode())
        code = FORMATS.get(str(header["descr"]).lstrip("<|"))
        return (header, [each for (each,) in struct.iter_unpack(f"<{code}", data[start:])]) if code else (data, [])
    if b"\0" in data:
        return data, []
    parts = NUMBER.split(re.sub(r"\b0x[0-9a-f]{8,}", "0x", data.decode(errors="replace")))
    numbers = [int(part) if part.lstrip("+-").isdigit() and len(part) < 40 else float(part) for part in parts[1::2]]
    return ["".join(part.split()) for part in parts[::2]], numbers


def excess(got: float, wanted: float, tolerance: float) -> float:
    if got == wanted or (got != got and wanted != wanted):
        return 0
    if isinstance(got, int) and isinstance(wanted, int) and tolerance < 1e-3:  # Counts and indices are exact.
        return HUGE
    ratio = abs(got - wanted) / (tolerance * (1 + abs(wanted)) or 1e-300)
    return min(ratio, HUGE) if ratio == ratio else HUGE


def difference(main: dict[str, bytes], other: dict[str, bytes], tolerance: float) -> tuple[str, str, float] | None:
    """The kind of the first difference, a sentence about it, and how many times it exceeds the tolerance."""
    for name in (name for name in main if name in other and main[name] != other[name]):
        (frame, numbers), (other_frame, other_numbers) = parsed(main[name]), parsed(other[name])
        if frame != other_frame or len(numbers) != len(other_numbers):
            lines = zip(*([*side[name].splitlines(), b""] for side in (main, other)))
            line, other_line = next((pair for pair in lines if pair[0] != pair[1]), (b"", b""))
            return "text", f"in {name}: {repr(line[:100])[1:]} against {repr(other_line[:100])[1:]}", HUGE
        errors = [excess(got, wanted, tolerance) for got, wanted in zip(numbers, other_numbers)]
        if max(errors, default=0) > 1:
            at, count = errors.index(max(errors)), sum(error > 1 for error in errors)
            worst = f"number {at + 1} is {numbers[at]} against {other_numbers[at]}"
            kind = "numbers" if numbers[at] - numbers[at] == other_numbers[at] - other_numbers[at] else "not finite"
            return kind, f"in {name}: {worst}; {count} of {len(errors)} differ", errors[at]
    return None


def main(tolerance: float, line: str, command: list[str]) -> None:
    reference, env = command if line == "-" else ["sh", "-c", line], dict(os.environ)
    if env.get("AGAINST_PYTHON"):
        python = os.path.abspath(env["AGAINST_PYTHON"])
        env["PATH"] = os.path.dirname(python) + os.pathsep + env["PATH"]
        reference = [python if shutil.which(word) == sys.executable else word for word in reference]

    def poisoned(byte: int) -> dict[str, bytes]:
        """glibc fills new memory with this byte, so a reference that reads it unwritten gives another result."""
        poison = {"MALLOC_PERTURB_": str(byte), "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
        return results("reference", reference, {**env, **poison})

    wanted = poisoned(165)
    found = difference(results("command", command, dict(os.environ)), wanted, tolerance)
    if not found:
        print("The results agree." if wanted else "The reference prints and writes nothing.")
        return
    noise = difference(poisoned(63), wanted, tolerance)
    if noise:
        refuse(f"the reference gives another result each time it runs, {noise[1]}")
    kind, detail, times = found
    sides = "main and reference"
    end(1, f"{sides} results differ {detail}", kind="difference", sides=sides, detail=detail, excess=times, how=kind)


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2], sys.argv[3:])
