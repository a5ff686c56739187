"""A real Ray cluster of two nodes, in a network namespace that has only loopback."""

import json
import subprocess
import sys

from support.standins import compiler, numbers

from reducer.sandbox.cluster import placements

SCENARIO = """
import json, os, sys, threading, time
from pathlib import Path
from ray.cluster_utils import Cluster
import reducer
from reducer.contracts import Job
from reducer.sandbox.cluster import RayExecutor
from reducer.sandbox.executor import Cancel, Limits

cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False, "object_store_memory": 100 << 20})
doomed = cluster.add_node(num_cpus=2, num_gpus=1, object_store_memory=100 << 20)
nodes, results = Path("log/nodes"), {}

def lose_a_node():
    while not nodes.exists() or len(set(nodes.read_text().split())) < 2 or len(nodes.read_text().split()) < 12:
        time.sleep(0.02)
    cluster.remove_node(doomed, allow_graceful=False)
    results["runs when lost"] = len(nodes.read_text().split())

def placed():
    executor = RayExecutor(cluster.address, 1, Limits(1 << 30))
    try:
        return executor.run(Job(("sh", "-c", "echo $RAY_RAYLET_PID $CUDA_VISIBLE_DEVICES"), gpu=True), Cancel()).output.split()
    finally:
        executor.close()

try:
    results |= {"placed": placed(), "with a card": doomed.all_processes["raylet"][0].process.pid}
    threading.Thread(target=lose_a_node, daemon=True).start()
    report = reducer.shrink("in.txt", ["./cc.sh", "{}"], ray=cluster.address, writable=["log"])
    results |= {"status": report.status, "runs": len(nodes.read_text().split())}
    os.environ["PATH"] += os.pathsep + os.path.abspath("only-here")
    try:
        reducer.shrink("in.txt", ["cc.sh", "{}"], ray=cluster.address, output="second")
    except reducer.ReducerError as error:
        results["lacking"] = str(error)
finally:
    cluster.shutdown()
print(json.dumps(results))
"""


def test_a_gpu_job_gets_a_card_a_lost_node_costs_nothing_and_a_missing_toolchain_is_named(tmp_path, tool):
    for name in ("log", "only-here"):
        (tmp_path / name).mkdir()
    numbers(tmp_path / "in.txt", 150_000)  # large enough to go through the object store
    compiler(tmp_path, "line7", "line99999", before=f"echo $RAY_RAYLET_PID >>{tmp_path}/log/nodes; sleep 0.1")
    compiler(tmp_path / "only-here", "line7")
    (tmp_path / "scenario.py").write_text(SCENARIO)
    inside = f'{tool("ip")} link set lo up && RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 exec "$0" scenario.py'
    command = [tool("unshare"), "--map-root-user", "--net", "sh", "-c", inside, sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr[-3000:]
    results = json.loads(done.stdout.splitlines()[-1])
    assert results["status"] == "minimal" and results["runs when lost"] < results["runs"]
    assert (tmp_path / "in.reduced/repro.txt").read_text().split() == ["line7", "line99999"]
    assert results["placed"] == [str(results["with a card"]), "0"]
    assert "lacks the toolchain: it has no cc.sh" in results["lacking"]


def test_actors_are_spread_over_the_nodes_and_never_exceed_the_width():
    nodes = [{"NodeID": "head", "Resources": {}}, *({"NodeID": n, "Resources": {"CPU": 12, "GPU": 2}} for n in "ab")]
    assert [(placement.node, placement.slots) for placement in placements(nodes, 24, False)] == [
        ("a", 1),
        ("b", 8),
        ("a", 8),
        ("b", 4),
        ("a", 3),
    ]
    assert [(placement.node, placement.slots) for placement in placements(nodes, 6, True)] == [("a", 4), ("b", 2)]
