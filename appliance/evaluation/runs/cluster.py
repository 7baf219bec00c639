"""Episodes on Ray. Workers play, and only this process writes, so a cluster needs no shared folder for results."""

import contextlib
import logging
import os
import secrets
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from appliance.errors import InputError, NavdError
from appliance.evaluation.episode import Attempt, Episode
from appliance.evaluation.runs.player import Player, crashed
from appliance.evaluation.runs.record import Record
from appliance.evaluation.setup import Setup

MOST_TRIES = 3  # An episode that has taken this many workers with it is itself the cause.
OBJECT_STORE_BYTES = 200 * 2**20  # Only episodes and records pass through it.


class Cluster(NamedTuple):
    workers: int | None = None  # None for as many as fit.
    address: str | None = None  # Of a running cluster. None starts one on this machine, for this run.
    gpus: float = 0.0  # For each worker.


class Worker(Player):
    def answer(self, episode: Episode, seed: int) -> Record | NavdError:
        """Raised, the error would come back inside Ray's own, with a traceback for a message."""
        try:
            return self.play(episode, seed)
        except NavdError as error:
            return error


def play_on_ray(
    setup: Setup, folder: Path, jobs: Sequence[tuple[Episode, int]], may_begin: Callable[[], bool], cluster: Cluster
) -> Generator[Record, None, None]:
    """Records as they come. A worker that dies is replaced, and its episode is played again from the start."""
    if not (jobs and may_begin()):
        return
    with _connected(cluster) as ray, contextlib.closing(Player(setup, folder)) as scorer:
        remote = ray.remote(num_cpus=1, num_gpus=cluster.gpus)(Worker)
        idle = [remote.remote(setup, folder) for _ in range(min(_room(ray, cluster), len(jobs)))]
        waiting = deque(jobs)
        busy: dict[object, tuple[Any, tuple[Episode, int]]] = {}
        deaths: dict[str, list[Attempt]] = defaultdict(list)
        while busy or (waiting and may_begin()):
            while idle and waiting and may_begin():
                worker, job = idle.pop(), waiting.popleft()
                busy[worker.answer.remote(*job)] = worker, job
            (ready,), _ = ray.wait(list(busy))
            worker, (episode, seed) = busy.pop(ready)
            try:
                answer = ray.get(ready)
            except ray.exceptions.RayError as error:
                ray.kill(worker)
                worker = remote.remote(setup, folder)
                deaths[episode.id].append(crashed(episode, f"Its worker was lost. {str(error).strip()[-2000:]}"))
                if len(deaths[episode.id]) < MOST_TRIES:
                    waiting.appendleft((episode, seed))
                    continue
                answer = scorer.record(episode, deaths[episode.id].pop())
            finally:
                idle.append(worker)
            if isinstance(answer, NavdError):
                raise answer
            yield answer.model_copy(update={"failed_before": tuple(deaths.pop(episode.id, ()))})


def _room(ray: Any, cluster: Cluster) -> int:
    """Ray would wait for ever for a worker that does not fit."""
    has = ray.cluster_resources()
    cpus, gpus = has.get("CPU", 0), has.get("GPU", 0)
    fit = int(min(cpus, gpus / cluster.gpus + 1e-6) if cluster.gpus else cpus)
    if fit < (cluster.workers or 1):
        raise InputError(
            f"Ray has {cpus:g} CPUs and {gpus:g} GPUs, which is room for {fit} workers.",
            remedy="Lower --workers or --gpus.",
        )
    return cluster.workers or fit


@contextlib.contextmanager
def _connected(cluster: Cluster) -> Iterator[Any]:
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    if cluster.address is None:
        # Ray runs whatever it is sent. So ours listens on loopback alone, and only to who has this run's token.
        environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
        environment |= {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_enable_worker_prestart": "0"}
    # Ray prints the news of a worker's death on standard output, which belongs to the result.
    with mock.patch.dict(os.environ, environment), contextlib.redirect_stdout(sys.stderr):
        try:
            import ray
        except ModuleNotFoundError:
            remedy = "Install navd with its `cluster` extra, pip install '.[cluster]', or leave out --workers."
            raise NavdError("Several workers need Ray.", remedy=remedy) from None
        try:
            _start(ray, cluster)
        except Exception as error:  # Ray raises the bare class when a busy machine makes it late.
            where = f"at {cluster.address}" if cluster.address else "on this machine"
            remedy = "Try again, or leave out --workers and --ray to play the episodes in turn."
            raise NavdError(f"Ray {where} cannot be used: {error}", remedy=remedy) from None
        try:
            yield ray
        finally:
            ray.shutdown()


def _start(ray: Any, cluster: Cluster) -> None:
    quietly = {"logging_level": logging.ERROR, "log_to_driver": False}
    if cluster.address:
        ray.init(cluster.address, **quietly)
        return
    # With the dashboard and usage reports both off, its API server still asks three clouds' metadata services where
    # it is running. No setting prevents that, and nothing here needs the server. A Ray that has no such
    # method fails here, before anything is started.
    with mock.patch("ray._private.node.Node.start_api_server"):
        sizes = {"num_cpus": cluster.workers, "object_store_memory": OBJECT_STORE_BYTES}
        ray.init("local", include_dashboard=False, **sizes, **quietly)
