"""cute_ir.py FILE PIPELINE: run a pass pipeline of CuTe DSL over a module of its IR.

With `--generic` or `--custom` in the place of the pipeline, verify the module and print it in that form.
"""

import sys

import cutlass  # noqa: F401  (it registers the dialects and passes)
from cutlass._mlir import ir, passmanager


def main() -> None:
    path, action = sys.argv[1:]
    with ir.Context(), ir.Location.unknown(), open(path, encoding="utf-8") as file:
        module = ir.Module.parse(file.read())
        if action in ("--generic", "--custom"):
            with open("printed.mlir", "w", encoding="utf-8") as printed:
                printed.write(module.operation.get_asm(print_generic_op_form=action == "--generic"))
            return
        manager = passmanager.PassManager.parse(action)
        manager.enable_verifier(False)  # The DSL runs its passes so.
        manager.run(module.operation)


if __name__ == "__main__":
    main()
