import ast
import json
import re

import pytest
from reducer.strategies.graph import GraphStrategy, rules
from reducer.strategies.graph.program import Form
from support.graph_makers import document

from reducer.contracts import Options, ReducerError, Request


@pytest.fixture
def load(tmp_path):
    def run(content, name="graph.json", words=("tool", "{}")):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        request = Request(path, words, "python", Options())
        assert GraphStrategy().claims(request)
        return GraphStrategy().load(request)

    return run


@pytest.fixture
def checkpoint(samples):
    """Written by Mirage's own `to_json`."""
    return json.loads((samples / "graph/checkpoint.json").read_text())


def plain(*ops, **more):
    return {"format": "reducer-graph", "ops": list(ops), **more}


def op(kind, result, *inputs):
    return {"op": kind, "inputs": list(inputs), "outputs": [{"name": result}]}


def test_printing_what_was_read_changes_nothing(load):
    def filled(entry):
        return {key: value for key, value in entry.items() if value not in ([], {})}

    for seed in range(30):
        text = load(document(seed)).text
        assert json.loads(text) == {"version": 1, **json.loads(json.dumps(document(seed)), object_hook=filled)}
        assert load(text.encode()).text == text


def test_mirages_json_comes_back_whole_but_for_its_guids(load, checkpoint):
    def masked(graphs):
        return re.sub(r'"guid": \d+', "", json.dumps(graphs, sort_keys=True))

    program = load(checkpoint)
    assert (program.form, len(program.graphs)) == (Form.CHECKPOINT, 4)
    assert masked(json.loads(program.text)) == masked(checkpoint)
    assert masked(json.loads(load(checkpoint[1]).text)) == masked(checkpoint[1])


def test_the_rules_give_the_shapes_that_mirage_gave(load, checkpoint):
    for graph in load(checkpoint).graphs:
        assert not rules.illegal(graph)
        assert [each.results for each in rules.settled(graph, graph.ops)] == [each.results for each in graph.ops]


def test_files_as_people_save_them_read_alike(load):
    clean = json.dumps(plain(op("input", "entrée"), op("négatif", "y", "entrée")), indent=1, ensure_ascii=False)
    saved = b"\xef\xbb\xbf" + clean.replace("\n", "\r\n").encode()
    assert load(saved, "GRAPH.JSON").text == load(f"{clean}\n".encode()).text


def test_an_op_of_a_newer_release_passes_through(load, checkpoint):
    graph = checkpoint[2]
    newer = next(each for each in graph if each["op_type"] == "kn_mul_op")
    newer.update(op_type="kn_pow_op", exact=True)
    assert '"exact": true' in load(graph).text
    assert re.search(r"g\.pow\(x2, x3, exact=True\)", load(graph, words=()).text)


def test_ops_may_come_in_any_order(load):
    program = load(plain(op("exp", "y", "x"), op("input", "x")))
    assert [each.kind for each in program.graph.ops] == ["input", "exp"]


def test_text_in_a_graph_stays_text_in_the_script(load):
    text = "'); import os; ('\n"
    graph = plain(op("input", text), {**op("scale", "y", text), "attrs": {"by": text}}, dialect="mirage")
    tree = ast.parse(load(graph, words=()).text)
    assert text in [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    assert sum(isinstance(node, ast.Import) for node in ast.walk(tree)) == 1


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"format": "reducer-graph",\n "ops": [,]}', "not JSON: .* line 2, column 10"),
        (plain(op("exp", "y", "x")), r"ops\[0\] reads the tensor 'x', which no op"),
        (plain(op("exp", "a", "b"), op("exp", "b", "a")), r"cycle \(ops\[0\] -> ops\[1\] -> ops\[0\]\)"),
        (plain(op("input", "x"), op("input", "x")), r"ops\[1\] writes the tensor 'x'"),
        (plain({"inputs": []}), r"ops\[0\].op is missing"),
        (plain({"op": "input", "outputs": [{"name": "x", "shape": [-1]}]}), r"ops\[0\].outputs\[0\].shape must hold"),
        (plain(op("a(); b", "y"), dialect="mirage"), r"ops\[0\].op is 'a\(\); b'"),
        (plain(version=2), "version is newer"),
        ([{"op_type": "matmul", "input_tensors": []}], r"\[0\].op_type is the unknown op 'matmul'"),
        ([[{"op_type": "kn_unkown"}]], r"\[0\]\[0\].op_type is the unknown op"),
        (b'{"format": "reducer-graph", "ops": ' + b"[" * 100_000, "too deeply"),
        (b'{"format": "reducer-graph", "ops": ' + b'[{"op": "f", "body": ' * 20 + b"[]" + b"}]" * 20 + b"}", "of 16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_place(load, content, said):
    with pytest.raises(ReducerError, match=said):
        load(content)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(ReducerError, match="256 MiB"):
        GraphStrategy().load(Request(tmp_path / "huge.json", (), "python", Options()))
