import json
import subprocess

from graph_makers import candidates, generated
from reducer.strategies.graph import plain_json, rules
from reducer.strategies.graph.plan import PASSES

# Each script runs in a fork of its own, since the builder aborts on what it refuses.
BUILD = """import json, os, sys, mirage
for script in json.load(sys.stdin):
    if not (child := os.fork()):
        try: exec(script, {})
        except Exception: os._exit(1)
        os._exit(0)
    print(int(os.waitpid(child, 0)[1] == 0), flush=True)
"""


def test_edits_give_smaller_well_formed_graphs(session):
    seen = set()
    for seed in range(8):
        case = generated(seed)
        assert not rules.illegal(case.program.graph)
        for name, candidate in candidates(case, PASSES, session):
            graph = candidate.program.graph
            assert candidate.size < case.size or candidate.digest == case.digest, (seed, name)
            assert plain_json.write(plain_json.read(json.loads(plain_json.write(graph)))) == plain_json.write(graph)
            seen.add(name)
    assert {"ops", "ops in bodies", "dimensions", "bypass", "attributes", "inputs and outputs"} <= seen


def test_the_real_builder_accepts_what_edits_produce(session, mirage):
    scripts = sorted({new.program.text for seed in range(4) for _, new in candidates(generated(seed), PASSES, session)})
    verdicts = subprocess.run([mirage, "-c", BUILD], input=json.dumps(scripts), capture_output=True, text=True).stdout
    accepted = verdicts.split().count("1")
    print(f"the builder accepts {accepted} of {len(scripts)} candidates")
    assert accepted == len(scripts) > 100
