"""Facts about the flags of `iree-compile`."""

import re
from collections.abc import Iterator, Sequence

# These are the values of `--compile-to` and `--compile-from`, in order.
PHASES = (
    *("input", "abi", "preprocessing", "global-optimization", "dispatch-creation", "flow", "stream"),
    *("executable-sources", "executable-configurations", "executable-targets", "hal", "vm"),
)
FIRST_OF_TARGET = PHASES.index("executable-configurations")  # From here on the work is that of one back end.
SHORT_DUMPS = ("--mlir-elide-elementsattrs-if-larger=64", "--mlir-elide-resource-strings-if-larger=64")

_TARGET = re.compile(
    r"--?iree-(?:hal-(?:target-|local-target-|default-device)|(?:llvmcpu|vulkan|cuda|hip|rocm|metal)-)"
)
_TARGETS = {
    "llvm-cpu": ("--iree-llvmcpu-target-cpu=generic",),
    "vmvx": (),
    "vulkan-spirv": (),
    "cuda": (),
}


def has(words: Sequence[str], *names: str) -> bool:
    return any(word.lstrip("-").partition("=")[0] in names for word in words if word.startswith("-"))


def without(words: Sequence[str], name: str) -> tuple[str, ...]:
    return tuple(word for word in words if not has([word], name))


def other_targets(words: Sequence[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The name of each back end that the command does not use, and the command for it."""
    chosen = " ".join(word for word in words if _TARGET.match(word))
    rest = [word for word in words if not _TARGET.match(word)]
    for name, flags in _TARGETS.items() if chosen else ():
        if name.partition("-spirv")[0] not in chosen:
            yield name, (*rest, f"--iree-hal-target-backends={name}", *flags)
