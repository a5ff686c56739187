import json
import subprocess

import pytest
from reducer.strategies.graph import mirage_json, plain_json, rules
from reducer.strategies.graph.plan import PASSES
from reducer.strategies.graph.program import Form, GraphProgram
from support.graph_makers import candidates, generated

from reducer.contracts import Case, Command

# Each script runs in a fork of its own, since the builder aborts on what it refuses.
BUILD = """import json, os, sys, mirage
for script in json.load(sys.stdin):
    if not (child := os.fork()):
        try: exec(script, {})
        except Exception: os._exit(1)
        os._exit(0)
    print(int(os.waitpid(child, 0)[1] == 0), flush=True)
"""


def starts(kind, samples):
    if kind == "Mirage's JSON":
        graphs = mirage_json.read(json.loads((samples / "graph/checkpoint.json").read_text()))
        return [Case(GraphProgram([graph], Form.MIRAGE), Command(())) for graph in graphs]
    return [generated(seed) if kind == "script" else generated(seed, Form.PLAIN, "") for seed in range(4)]


@pytest.mark.parametrize("kind", ["script", "Mirage's JSON", "no dialect"])
def test_edits_give_smaller_well_formed_graphs(kind, samples, session):
    seen = set()
    for case in starts(kind, samples):
        before = plain_json.write(case.program.graph)
        for name, candidate in candidates(case, PASSES, session):
            graph = candidate.program.graph
            assert candidate.size < case.size or candidate.digest == case.digest, name
            assert plain_json.write(plain_json.read(json.loads(plain_json.write(graph)))) == plain_json.write(graph)
            assert not (graph.dialect and rules.illegal(graph)), name
            if kind == "Mirage's JSON":
                mirage_json.read(json.loads(candidate.program.text))
            seen.add(name)
        assert plain_json.write(case.program.graph) == before
    assert {"ops", "ops in bodies", "dimensions", "bypass", "attributes", "inputs and outputs"} <= seen


def test_a_negative_attribute_can_be_dropped(session):
    graph = plain_json.read({"format": "reducer-graph", "ops": [{"op": "f", "attrs": {"axis": -1}, "body": []}]})
    case = Case(GraphProgram([graph], Form.PLAIN), Command(()))
    assert dict(candidates(case, PASSES, session))["attributes"].size < case.size


def test_the_real_builder_accepts_what_edits_produce(session, mirage):
    scripts = sorted({new.program.text for seed in range(4) for _, new in candidates(generated(seed), PASSES, session)})
    verdicts = subprocess.run([mirage, "-c", BUILD], input=json.dumps(scripts), capture_output=True, text=True).stdout
    accepted = verdicts.split().count("1")
    print(f"the builder accepts {accepted} of {len(scripts)} candidates")
    assert accepted == len(scripts) > 100
