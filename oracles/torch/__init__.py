"""PyTorch's compilers."""

from reducer.contracts import Backend
from reducer.contracts.backend import for_each

from .messages import unwrapped

BACKEND = Backend(
    packages=("_inductor", "_dynamo", "torch/export", "torch/_export"),
    variables=("TORCHINDUCTOR_", "TORCHDYNAMO_", "TORCH_", "PYTORCH_"),
    caches=("TORCHINDUCTOR_CACHE_DIR",),
    tracker="https://github.com/pytorch/pytorch/issues",
    refine=for_each(unwrapped),
)
