"""IREE's compiler."""

from reducer.contracts import Backend

BACKEND = Backend(
    packages=("iree",),
    tools=r"iree-(?:compile|opt)",
    compilers={r"iree-(?:compile|opt)": (".mlir", ".mlirbc")},
    variables=("IREE_",),
    tracker="https://github.com/iree-org/iree/issues",
)
