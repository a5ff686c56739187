"""Facts about single dialects. Everything else in this strategy holds for any dialect."""

# This op makes a value of any type from nothing. Only the verifier is sure to accept it.
PLACEHOLDER = "builtin.unrealized_conversion_cast"

# Functions of these kinds may return any number of values, which is the plainest way to keep a value alive.
RETURNING_FUNCTIONS = ("func.func",)
# Kernels of these kinds return nothing, so they keep a value alive with this store, through a pointer of this type.
STORING_FUNCTIONS = {"tt.func": ("tt.store", "!tt.ptr<{}>")}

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
