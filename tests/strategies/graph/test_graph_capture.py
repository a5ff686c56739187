from reducer.strategies.graph.capture import captured
from reducer.strategies.graph.script import to_script

from reducer.contracts.recording import BuilderCall

GRAPH = 1


def tensor(number):
    return {"tensor": number, "shape": [4, 8], "dtype": "float16"}


def built(*more):
    first = BuilderCall("new_input", GRAPH, {"dims": [4, 8]}, True, tensor(7))
    return [to_script([graph]).splitlines()[2:] for graph in captured([first, *more])]


def test_an_op_of_a_newer_release_is_called_as_it_was():
    arguments = {"axes": {"list": [0]}, "parts": {"list": [tensor(7), tensor(7)]}}
    stack = BuilderCall("stack", GRAPH, arguments, True, tensor(8))
    assert built(stack, BuilderCall("mark_output", GRAPH, {"A": tensor(8)}, False)) == [
        ["x = g.new_input((4, 8))", "y = g.stack(parts=[x, x], axes=[0])", "g.mark_output(y)"]
    ]


def test_a_call_with_real_tensors_gives_way_to_the_transpiler_inside_it():
    run = BuilderCall("__call__", GRAPH, {"inputs": {"list": [{"opaque": "Tensor"}]}}, False)
    arguments = {"0": {"inner": GRAPH}, "target_cc": 90, "input_strides": {"list": [[1, 4]]}}
    ((_, call),) = built(run, BuilderCall("generate_cuda_program", None, arguments, False))
    assert call == "mi.generate_cuda_program(g.cygraph, target_cc=90, input_strides=[(1, 4)])"


def test_a_tensor_that_no_recorded_call_made_gives_no_graph():
    assert built(BuilderCall("mark_output", GRAPH, {"A": tensor(9)}, False)) == []
