"""Compile StableHLO with XLA: FILE [PLATFORM]. It is compiled for as many devices as it asks for."""

import re
import sys

import jax.extend
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jax._src.lib.mlir import ir

with open(sys.argv[1], "rb") as file:
    program = file.read()
text = program.decode(errors="replace")
if program.startswith(b"ML\xefR"):  # It is bytecode.
    with mlir.make_ir_context():
        text = str(ir.Module.parse(program))
counts = dict(re.findall(r"mhlo\.num_(replicas|partitions) = (\d+)", text))
replicas, partitions = int(counts.get("replicas", 1)), int(counts.get("partitions", 1))
if replicas * partitions > 1:
    jax.config.update("jax_num_cpu_devices", replicas * partitions)
backend = jax.extend.backend.get_backend(*sys.argv[2:])
devices = backend.devices()[: replicas * partitions]
if len(devices) < replicas * partitions:
    sys.exit(f"The module needs {replicas * partitions} devices, and this machine has {len(devices)}.")
options = compiler.get_compile_options(replicas, partitions)
options.executable_build_options.use_spmd_partitioning = partitions > 1
if "sdy." in text:
    options.executable_build_options.use_shardy_partitioner = True
if hasattr(backend, "compile_and_load"):
    backend.compile_and_load(program, xla_client.DeviceList(tuple(devices)), options)
else:
    backend.compile(program, options)
