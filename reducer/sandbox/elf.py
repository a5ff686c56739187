"""Reads from an x86-64 ELF file what it takes to walk and name a stack: its call frame information and its symbols.

The file is mapped and searched through its own index, because a compiler's library is hundreds of megabytes large.
"""

import bisect
import mmap
import struct
from dataclasses import dataclass, field
from functools import cached_property

LOAD, EH_FRAME_INDEX = 1, 0x6474E550
SYMBOL_TABLES, FUNCTION = (2, 11), 2
_POINTER_SIZES = {0: 8, 2: 2, 3: 4, 4: 8, 10: 2, 11: 4, 12: 8}


@dataclass
class Rule:
    """How to find the caller's frame: its address is a register plus an offset, and registers are saved beside it."""

    register: int | None = None  # None where it takes a DWARF expression, as in a signal handler's frame.
    offset: int = 0
    saved: dict[int, int] = field(default_factory=dict)

    def copy(self) -> "Rule":
        return Rule(self.register, self.offset, dict(self.saved))


class _Cursor:
    def __init__(self, data: mmap.mmap, at: int) -> None:
        self.data, self.at = data, at

    def take(self, size: int) -> int:
        self.at += size
        return int.from_bytes(self.data[self.at - size : self.at], "little")

    def leb128(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.take(1)
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def skip_block(self) -> None:
        length = self.leb128()
        self.at += length


class Elf:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if self._data[:5] != b"\x7fELF\x02":
            raise ValueError(f"{path} is no 64-bit ELF file")
        programs, sections, _, _, _, count, _, section_count = struct.unpack_from("<QQIHHHHH", self._data, 32)
        self._segments = [struct.unpack_from("<I4xQQ8xQ", self._data, programs + 56 * at) for at in range(count)]
        self._sections = [
            struct.unpack_from("<4xI16xQQI", self._data, sections + 64 * at) for at in range(section_count)
        ]

    def address_of(self, offset: int) -> int:
        return int(next(at + offset - start for k, start, at, n in self._segments if k == LOAD and offset < start + n))

    def symbol(self, address: int) -> str:
        """The mangled name of the function at this address, or "" if the file has none for it."""
        found = bisect.bisect(self._functions, (address + 1,)) - 1
        start, size, name = self._functions[found] if found >= 0 else (0, 0, 0)
        return self._data[name : self._data.find(b"\0", name)].decode(errors="replace") * (address < start + size)

    def rule(self, address: int) -> Rule | None:
        """The rule at this address, which the instructions of its CIE and FDE build up."""
        index, base = next(((start, at) for k, start, at, _ in self._segments if k == EH_FRAME_INDEX), (0, 0))
        if self._data[index : index + 4] != b"\x01\x1b\x03\x3b":  # Every linker writes its table in this encoding.
            return None

        def entry(number: int) -> tuple[int, ...]:
            return struct.unpack_from("<ii", self._data, index + 12 + 8 * number)

        count = _Cursor(self._data, index + 8).take(4)
        found = bisect.bisect(range(count), address - base, key=lambda number: entry(number)[0]) - 1
        function, record = (base + each for each in entry(max(found, 0)))
        fde = _Cursor(self._data, self._offset_of(record))
        fde_end = fde.take(4) + fde.at
        cie = _Cursor(self._data, fde.at - fde.take(4))
        cie_end = cie.take(4) + cie.at
        augmentation = self._data[cie.at + 5 : self._data.find(b"\0", cie.at + 5)]
        cie.at += 6 + len(augmentation)
        _, factor, _, _ = cie.leb128(), cie.leb128(signed=True), cie.leb128(), cie.leb128()
        size = 8
        for letter in augmentation[1:].replace(b"S", b""):
            pointer = _POINTER_SIZES[cie.take(1) & 15] if letter != ord("L") else cie.take(1)
            cie.at += pointer * (letter == ord("P"))
            size = pointer if letter == ord("R") else size
        fde.take(size)
        if not function <= address < function + fde.take(size):
            return None
        fde.skip_block()
        initial = _run(cie, cie_end, Rule(), factor, 0)
        return _run(fde, fde_end, initial, factor, address - function)

    def _offset_of(self, address: int) -> int:
        return int(next(start + address - at for k, start, at, n in self._segments if k == LOAD and address < at + n))

    @cached_property
    def _functions(self) -> list[tuple[int, int, int]]:
        return sorted(
            (address, size, self._sections[strings][1] + name)
            for kind, start, length, strings in self._sections
            if kind in SYMBOL_TABLES
            for name, info, address, size in struct.iter_unpack("<IB3xQQ", self._data[start : start + length])
            if info & 15 == FUNCTION and address
        )


def _run(code: _Cursor, end: int, initial: Rule, factor: int, distance: int) -> Rule:
    """Follow DWARF's call frame instructions until they have advanced past `distance`."""
    rule, remembered = initial.copy(), []
    while code.at < end and distance >= 0:
        high, low = divmod(code.take(1), 64)
        if high == 1 or (not high and low in (2, 3, 4)):  # This is advance_loc.
            distance -= low if high else code.take(1 << low - 2)
        elif high == 2 or (not high and low in (5, 17)):  # This is offset.
            register = low if high else code.leb128()
            rule.saved[register] = factor * code.leb128(signed=not high and low == 17)
        elif high == 3 or low in (6, 7, 8):  # These are restore, undefined and same_value.
            rule.saved.pop(low if high else code.leb128(), None)
        elif low == 10:
            remembered.append(rule.copy())
        elif low == 11:
            rule = remembered.pop()
        elif low in (12, 13, 14):  # These are def_cfa, def_cfa_register and def_cfa_offset.
            rule.register = code.leb128() if low != 14 else rule.register
            rule.offset = code.leb128() if low != 13 else rule.offset
        elif low == 16:  # This is expression.
            rule.saved.pop(code.leb128(), None)
            code.skip_block()
        elif low == 46:  # This is GNU_args_size.
            code.leb128()
        elif low:
            return Rule()
    return rule
