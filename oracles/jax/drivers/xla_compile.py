"""Compile StableHLO or HLO with XLA: FILE PLATFORM."""

import sys

import jax.extend
from jax._src import compiler
from jax._src.lib import xla_client

with open(sys.argv[1], "rb") as file:
    program = file.read()
if sys.argv[1].endswith(".hlo"):
    from xla_print import from_hlo  # type: ignore[import-not-found]

    program = from_hlo(program)
backend = jax.extend.backend.get_backend(sys.argv[2])
options = compiler.get_compile_options(1, 1)
if hasattr(backend, "compile_and_load"):
    backend.compile_and_load(program, xla_client.DeviceList(tuple(backend.devices()[:1])), options)
else:
    backend.compile(program, options)
