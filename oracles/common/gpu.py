"""What the oracles for GPU compilers share: whether there is a card, and what a program says when there is none."""

import os
import re

from reducer.contracts import Signature

# Libraries say this when they find no card. CUDA's errors 35 and 100 are no driver and no device.
NOT_FOUND = (
    r"no NVIDIA driver|not compiled with CUDA|No (?:CUDA|HIP) GPUs|0 active drivers|no CUDA-capable"
    r"|Cuda failure: (?:35|100)\b"
)
NEEDED = "The input needs a GPU and this machine has none"
_MISSING = re.compile(
    rf"{NOT_FOUND}|libcuda\.so|(?:needs?|requires?|no|without) (?:an? )?(?:\w+ )?(?:GPU|CUDA)"
    r"|(?:GPU|CUDA)(?: device)? (?:is )?(?:required|not)",
    re.IGNORECASE,
)
_FAULT = re.compile(
    r"illegal (?:memory access|instruction|address)|misaligned address|device-side assert|launch failure"
)
# A CUDA context and its libraries take this much of the card, beside the program's tensors.
CONTEXT_BYTES = 1 << 30


def is_present() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(map(os.path.exists, ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")))


def is_missed(signature: Signature) -> bool:
    asserted = "cuda.is_available()" in signature.excerpt and signature.raised == "AssertionError"
    return signature.kind != "custom" and not is_present() and bool(asserted or _MISSING.search(signature.message))


def is_fault(signature: Signature) -> bool:
    return bool(_FAULT.search(signature.message))
