"""Verify StableHLO or HLO, and print it as StableHLO to printed.mlir: FILE explicit|readable."""

import importlib
import sys
from typing import Any

from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir


def native(name: str) -> Any:
    """Releases of jaxlib keep a function in different modules."""
    for module in ("_jax", "_hlo", "xla_extension"):
        try:
            return getattr(importlib.import_module(f"jaxlib.{module}"), name)
        except (ImportError, AttributeError):
            pass
    sys.exit(f"This release of jaxlib has no {name}, so it cannot read HLO.")


def from_hlo(text: bytes) -> Any:
    module = native("hlo_module_from_text")(text.decode())
    return native("mlir").hlo_to_stablehlo(module.as_serialized_hlo_module_proto())


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        program = file.read()
    with mlir.make_ir_context():
        parsed = ir.Module.parse(from_hlo(program) if sys.argv[1].endswith(".hlo") else program)
        with open("printed.mlir", "w", encoding="utf-8") as printed:
            printed.write(parsed.operation.get_asm(print_generic_op_form=sys.argv[2] == "explicit"))
