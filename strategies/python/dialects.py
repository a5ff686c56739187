"""What the edits know of Triton, CuTe DSL and other libraries. A bare word is the last part of a callee's name."""

import re

# Kernels.
KERNEL_MARKS = ("jit", "kernel")  # A compiler reads a function that has one of these decorators.
HELPER_MARK = "jit"  # A function with only this decorator may be written out in the kernel that calls it.
CONSTANT_MARKS = ("constexpr", "const_expr")  # These wrap a value that is known at compile time.
USUAL_MODULES = ("cutlass.cute",)  # People import these by name, whatever that costs.
POSITIONS = ("program_id", "block_idx")  # These say which block of the grid is running.
LOADS = ("triton.language.load", "triton.experimental.gluon.language.load")
# Their first argument is an address.
ACCESSES = (*LOADS, "triton.language.store", "triton.experimental.gluon.language.store")
STORE = re.compile(r"store|atomic_(?:add|max|min|and|or|xor|xchg)$")  # Their last argument is the value.
MASK, MASKED_VALUE = "mask", "other"  # The keywords of a masked access.
BLOCK_POINTER, BLOCK_POINTER_PARAMETERS = "make_block_ptr", ("base", "shape", "strides", "offsets", "block_shape")
BLANKS_LIKE = ("empty_like", "zeros_like")
PRODUCTS = ("dot",)  # Each of their first two arguments can stand for the other, once the tiles are square.
SMALLEST_TILE = 16  # Matrix units take no less, so it is the likeliest floor of a size.
# For each language's module, a call that keeps a value alive on the device.
SINKS = {
    "triton.experimental.gluon.language": '{}.device_print("", 0)',
    "triton.language": '{}.device_print("", 0)',
    "cutlass.cute": "{}.printf(0)",
}
# Triton pipelines a loop by itself only where it holds a product. This keyword asks for it in any loop.
PIPELINED_RANGES = {"triton.language": "{}.range(num_stages=2)"}
# These calls only make a size, a position or a filled block, and are seldom at fault.
PLAIN_CALLS = {
    *("program_id", "num_programs", "arange", "zeros", "full", "cdiv", "ceil_div", "minimum", "const_expr"),
    *("thread_idx", "block_idx", "make_fragment", "make_layout", "float", "int"),
}
CEILING_DIVISIONS = ("cdiv", "ceil_div")

# Compiling and launching.
LAUNCH, COMPILE = "launch", "compile"
SOURCES = ("ASTSource", "GluonASTSource")  # Each takes a kernel, then its signature and its constants as tables.
EXPORT = "export"  # It takes a module, then its arguments as a tuple.
TARGET = "GPUTarget"  # It names the GPU, which a report must keep.
ARCHITECTURES = (80, 89, 90, 100)
LAUNCH_OPTIONS = {"num_warps": (1, 4, 8), "num_stages": (1,)}
DEVICE = "device"  # The compiler does not look at this keyword, but a real launch does.
TELLING_KEYWORDS = ("device", "dtype", "options")  # These are never passed by position.

# Frameworks.
CALLED_BY_FRAMEWORKS = ("forward", "backward", "setup_context")
ENTRY_METHODS = {"__call__": "run", "forward": "forward"}  # What calling an instance runs, and its name as a function.
SETTERS = ("set", "enable", "disable", "use_", "manual_seed", "seed", "register")  # How a setting's name starts.
SETTING_ROOTS = ("os", "torch", "triton", "config")  # An assignment below one of these is a setting.

# Checks, and what keeps a failure steady.
TOLERANCES = ("atol", "rtol", "rel_tol", "abs_tol", "rel", "abs", "tol", "decimal", "places", "delta", "equal_nan")
PRECISION = re.compile(r"tf32|precision")  # Without such a setting, rounding alone can fail a check.
SEED = re.compile(r"seed|default_rng|RandomState|PRNGKey|deterministic")
DRAW = re.compile(r"rand|normal|uniform|choice|shuffle|sample|permut|bernoulli|multinomial|integers|[Dd]ropout|^nn$")

# Data types, for the neighbours that `reducer explain` tries.
OTHER_TYPES = {
    "float16": ("float32", "bfloat16"),
    "bfloat16": ("float32", "float16"),
    "float32": ("float16",),
    "float64": ("float32",),
    "int64": ("int32",),
    "int32": ("int64",),
    "int8": ("int32",),
}
TYPE_SPELLINGS = {
    "Float16": "float16",
    "BFloat16": "bfloat16",
    "Float32": "float32",
    "Int64": "int64",
    "Int32": "int32",
}
