"""Facts about the flags of `iree-compile`."""

import re
from collections.abc import Sequence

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


def having(words: Sequence[str], *flags: str) -> tuple[str, ...]:
    """The command with these flags, in the place of any other value that it gives them."""
    names = [flag.lstrip("-").partition("=")[0] for flag in flags]
    return (*(word for word in words if not has([word], *names)), *flags)


def other_targets(words: Sequence[str]) -> list[str]:
    """The back ends that the command does not use, if it uses any."""
    chosen = " ".join(word for word in words if _TARGET.match(word))
    return [name for name in _TARGETS if chosen and name.partition("-spirv")[0] not in chosen]


def for_target(words: Sequence[str], name: str) -> tuple[str, ...]:
    return (*(word for word in words if not _TARGET.match(word)), f"--iree-hal-target-backends={name}", *_TARGETS[name])
