"""Compile StableHLO with XLA: FILE [PLATFORM]."""

import sys

import jax.extend
from jax._src import compiler
from jax._src.lib import xla_client

with open(sys.argv[1], "rb") as file:
    program = file.read()
backend = jax.extend.backend.get_backend(*sys.argv[2:])
options = compiler.get_compile_options(1, 1)
if hasattr(backend, "compile_and_load"):
    backend.compile_and_load(program, xla_client.DeviceList(tuple(backend.devices()[:1])), options)
else:
    backend.compile(program, options)
