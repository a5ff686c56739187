"""Hidet, through its ONNX importer."""

from functools import partial

from reducer.contracts import Backend
from reducer.contracts.backend import for_each

from ..common import hooks
from .messages import failed_task

BACKEND = Backend(
    packages=("hidet",),
    variables=("HIDET_",),
    tracker="https://github.com/hidet-org/hidet/issues",
    refine=for_each(failed_task),
    hooks=partial(hooks.files, "hidet", "hidet/hooks"),
)
