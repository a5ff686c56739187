"""Compile HLO with XLA, by way of StableHLO: FILE [PLATFORM]."""

import runpy
import sys

source, *platform = sys.argv[1:]
sys.argv[1:] = source, "readable"
runpy.run_path("xla_print.py", run_name="__main__")
sys.argv[1:] = "printed.mlir", *platform
runpy.run_path("xla_compile.py", run_name="__main__")
