"""Compile an ONNX model with Hidet: compile_model.py MODEL [device=cuda] [optimize=1] [space=2]"""

import sys
import tempfile

import hidet
import onnx

settings = dict(word.split("=", 1) for word in sys.argv[2:])
device = settings.get("device", "cpu")
if device == "cpu":
    hidet.Tensor.cuda = lambda tensor, device=None: tensor  # The importer would send every weight to a GPU.

graph = onnx.load(sys.argv[1], load_external_data=False).graph
stored = {weight.name for weight in graph.initializer}
inputs = []
for declared in (each.type.tensor_type for each in graph.input if each.name not in stored):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type).name
    inputs.append(hidet.symbol([dim.dim_value or 8 for dim in declared.shape.dim], dtype, device))

with tempfile.TemporaryDirectory() as cache:  # A cached kernel would hide the failure.
    hidet.option.cache_dir(cache)
    hidet.option.parallel_build(False)
    flow = hidet.trace_from(hidet.graph.frontend.from_onnx(sys.argv[1])(*inputs), inputs)
    if settings.get("optimize", "0") != "0":
        flow = hidet.graph.optimize(flow)
    flow.build(space=int(settings.get("space", 0)))
