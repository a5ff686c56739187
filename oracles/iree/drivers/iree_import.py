"""to_mlir.py MODEL [SETTING...]: write model.mlir as run_model.py does, and the compiler's flags, one a line."""

import sys
from pathlib import Path

from run_model import compiler_flags, imported  # type: ignore[import-not-found]

if __name__ == "__main__":
    imported(sys.argv[1], "model.mlir")
    Path("flags").write_text("\n".join(compiler_flags(dict(word.split("=", 1) for word in sys.argv[2:]))))
