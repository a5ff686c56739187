"""Facts about single dialects. Everything else in this strategy holds for any dialect."""

import re

# This op makes a value of any type from nothing. Only the verifier is sure to accept it, so it is the last resort.
PLACEHOLDER = "builtin.unrealized_conversion_cast"
# A function with ops of one of these dialects makes its constants with this op. The last is the default.
CONSTANTS = {
    "stablehlo": "stablehlo.constant",
    "mhlo": "mhlo.constant",
    "spirv": "spirv.Constant",
    "arith": "arith.constant",
    "llvm": "llvm.mlir.constant",
    "": "arith.constant",
}
# Values of these types are what a program computes on. The others, such as lists of integers, are parameters of ops.
DATA = re.compile(r"[\w.!]*(?:tensor|memref|vector)\b")
# These attributes make up a function's signature, which the structural edits change.
SIGNATURE = re.compile(r"function_type|sym_name|sym_visibility|arg_attrs|res_attrs")
# These attributes only say where the program came from, so they may go even where nothing else may change.
INERT = re.compile(
    r"jax\.(?:arg|result)_info|mhlo\.num_(?:partitions|replicas) = 1 |torch\.debug_module_name|tf_saved_model\."
    r"|torch\.onnx_meta\.producer_|iree\.reflection|llvm\.ident"
)

# Functions of these kinds may return any number of values, which is the plainest way to keep a value alive.
RETURNING_FUNCTIONS = ("func.func",)
# Kernels of these kinds return nothing, so they keep a value alive with this store, through a pointer of this type.
STORING_FUNCTIONS = {"tt.func": ("tt.store", "!tt.ptr<{}>")}

# XLA's own text format is no MLIR, but its back end prints it as StableHLO.
HLO_SUFFIX, HLO_START = ".hlo", b"HloModule "

_TRITON_DUMP = "run with TRITON_KERNEL_DUMP=1 TRITON_DUMP_DIR=dump (3.2 and later), or shrink the Python script itself"
_REPRODUCER = "run the tool with --mlir-pass-pipeline-crash-reproducer=repro.mlir"


def own_suffix(text: str) -> str | None:
    """Triton's compiler goes by the suffix, so its IR needs the right one whatever it was saved as."""
    return (".ttgir" if 'num-warps" =' in text else ".ttir") if "tt.func" in text else None


def how_to_dump(text: str) -> str:
    return _TRITON_DUMP if "tt.func" in text else _REPRODUCER


def function_dialect(log: str) -> str:
    """The dialect of the function to put around a lone op from this log."""
    return "llvm" if "LLVM Translation" in log else "func"
