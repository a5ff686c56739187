"""Runs jobs on a Ray cluster. A slot is one place in a crew; crews are few, as each costs the start of a Ray worker."""

import hashlib
import logging
import queue
import threading
from collections import OrderedDict
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..contracts import Job, ReducerError, Run
from .actor import Crew, Parcel
from .executor import Cancel, Cancelled, Limits

LARGE = 1 << 20  # bytes; a larger file goes through the object store, once
PIECE = 1 << 28
REMEMBERED = 16  # large contents kept in the store
ATTEMPTS = 3
PLACEMENT_SECONDS = 120.0
CPU_CREW = 8  # slots; a crew needs all its CPUs free at once, so a larger one would wait on a shared cluster
GPU_CREW = 4  # slots that share one card


@dataclass(eq=False)
class Post:
    """Where a crew is wanted, and its actor."""

    node: str
    slots: int
    gpu: bool
    actor: Any = None


def posts(nodes: list[dict[str, Any]], width: int, gpu: bool) -> list[Post]:
    """Spread over the nodes. The first crew has one slot, so that one free CPU is enough for work to begin."""
    by_node: list[list[Post]] = []
    for node in nodes:
        count = int(node["Resources"].get("GPU" if gpu else "CPU", 0))
        alone = int(count > 0 and not any(by_node))
        crews = [1] * alone + [min(CPU_CREW, left) for left in range(count - alone, 0, -CPU_CREW)]
        by_node.append([Post(node["NodeID"], slots, gpu) for slots in ([GPU_CREW] * count if gpu else crews)])
    chosen = []
    for post in (post for row in zip_longest(*by_node) for post in row if post):
        if width > 0:
            chosen.append(replace(post, slots=min(post.slots, width)))
        width -= post.slots
    return chosen


class RayExecutor:
    def __init__(self, address: str, width: int | None, limits: Limits) -> None:
        self._limits, self._ours = limits, not ray.is_initialized()
        try:
            ray.init(address, ignore_reinit_error=True, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise ReducerError(f"No Ray cluster answers at {address}: {error}") from None
        cores = int(ray.cluster_resources().get("CPU", 1))
        self.width = min(width or cores, cores)
        self._lock, self._serial, self._closed = threading.Lock(), 0, False
        self._store: OrderedDict[str, list[Any]] = OrderedDict()
        self._posts: list[Post] = []
        self._idle: dict[bool, queue.LifoQueue[Post]] = {}

    def run(self, job: Job, cancel: Cancel) -> Run:
        large = {name: each for name, each in job.files.items() if isinstance(each, Path) or len(each) > LARGE}
        parcels = {name: self._parcel(content) for name, content in large.items()}
        job = replace(job, files={name: each for name, each in job.files.items() if name not in large})
        for _ in range(ATTEMPTS):  # a lost node's work is done again, on a slot that is left
            post = self._take(job.gpu, cancel)
            try:
                answer = self._ask(post.actor, job, parcels, cancel)
            except ray.exceptions.RayActorError:
                self._replace(post)
                continue
            self._idle[job.gpu].put(post)
            if isinstance(answer, str):
                raise ReducerError(answer)
            if answer is None or self._closed:
                raise Cancelled
            return answer
        return Run(137, "", 0, accident="lost worker")

    def prepare(self, job: Job) -> None:
        for post in self._staffed(job.gpu):
            post.actor.prepare.remote(replace(job, files={}))

    def close(self) -> None:
        with self._lock:
            self._closed = True
        actors = [post.actor for post in self._posts]
        ray.wait([actor.close.remote() for actor in actors], num_returns=len(actors), timeout=5)
        for actor in actors:
            ray.kill(actor)
        if self._ours:
            ray.shutdown()

    def _ask(self, actor: Any, job: Job, parcels: dict[str, Parcel], cancel: Cancel) -> Run | str | None:
        with self._lock:
            serial = self._serial = self._serial + 1
        pending = actor.run.remote(serial, job, parcels)
        with cancel.through(lambda: actor.cancel.remote(serial)):
            answer: Run | str | None = ray.get(pending)
        return answer

    def _staffed(self, gpu: bool) -> list[Post]:
        with self._lock:
            if gpu not in self._idle:
                wanted = posts([node for node in ray.nodes() if node["Alive"]], self.width, gpu)
                if not wanted:
                    raise ReducerError(
                        f"The runs need a {'GPU' if gpu else 'CPU'}, and no node of the cluster has one."
                    )
                self._idle[gpu] = queue.LifoQueue()
                for post in wanted:
                    self._staff(post)
            return [post for post in self._posts if post.gpu == gpu]

    def _take(self, gpu: bool, cancel: Cancel) -> Post:
        self._staffed(gpu)
        for _ in range(int(PLACEMENT_SECONDS * 10)):
            cancel.check()
            if self._closed:
                raise Cancelled
            try:
                post = self._idle[gpu].get(timeout=0.1)
            except queue.Empty:
                continue
            if post in self._posts:  # else its crew is lost
                return post
        raise ReducerError("The Ray cluster has no free slot; check that each node has this release of reducer.")

    def _staff(self, post: Post) -> None:
        """Slots are offered only once their crew is placed, so that no job waits on one that there is no room for."""

        def offer(placed: Any) -> None:
            for _ in range(0 if placed.exception() else post.slots):
                self._idle[post.gpu].put(post)

        needs = {"num_cpus": 0, "num_gpus": 1} if post.gpu else {"num_cpus": post.slots}
        place = NodeAffinitySchedulingStrategy(post.node, soft=True)
        threads = 2 * post.slots + 1  # each run may have to be cancelled, and the crew closed
        actor = ray.remote(Crew).options(max_concurrency=threads, scheduling_strategy=place, **needs)
        post.actor = actor.remote(post.slots, self._limits)
        self._posts.append(post)
        post.actor.ready.remote().future().add_done_callback(offer)

    def _replace(self, post: Post) -> None:
        with self._lock:
            if post in self._posts and not self._closed:
                self._posts.remove(post)
                self._staff(replace(post))

    def _parcel(self, content: bytes | Path) -> Parcel:
        if isinstance(content, Path):
            identity = "file-" + hashlib.sha1(repr((content, content.stat().st_mtime_ns)).encode()).hexdigest()
        else:
            identity = hashlib.sha1(content).hexdigest()
        with self._lock:
            if identity not in self._store:
                if isinstance(content, Path):
                    with content.open("rb") as file:
                        self._store[identity] = [ray.put(piece) for piece in iter(lambda: file.read(PIECE), b"")]
                else:
                    self._store[identity] = [ray.put(content)]
            self._store.move_to_end(identity)
            while len(self._store) > REMEMBERED:
                self._store.popitem(last=False)
            return identity, self._store[identity]
