"""A real scheduler and two worker processes, on loopback."""

import re
import shlex
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from distributed import Client
from support import generate_cohort, raises_input_error

import symptrace
from symptrace.api import common, screen
from symptrace.methods.bag_of_words import BagOfWords
from symptrace.utils.cluster import validate_scheduler_address

POSTS = generate_cohort(2)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Started by the manual's own commands, on a free port."""
    directory = tmp_path_factory.mktemp("cluster")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    manual = (Path(__file__).parents[2] / "docs/scale.md").read_text(encoding="utf-8").replace("\\\n", "")
    scheduler, worker = (shlex.split(line.replace("8786", port)) for line in re.findall("(?m)^dask (.*) &", manual)[:2])
    commands = [scheduler, worker, worker]
    address = f"tcp://127.0.0.1:{port}"
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command], cwd=directory, stderr=subprocess.DEVNULL)
        for command in commands
    ]
    try:
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(common, "_CLUSTER_BATCH_POSTS", 20)
    monkeypatch.setattr(screen, "_CASCADE_BATCH_POSTS", 60)


def test_the_documented_commands_listen_on_loopback_only(cluster):
    for process in cluster[1]:
        connections = psutil.Process(process.pid).net_connections()
        assert {connection.laddr.ip for connection in connections if connection.status == psutil.CONN_LISTEN} == {
            "127.0.0.1"
        }


def test_the_output_equals_the_local_one(cluster, fit):
    address, _ = cluster
    for method in ("evidence", "duplex"):
        model = fit(method)
        assert symptrace.replay(model, POSTS).equals(symptrace.replay(model, POSTS, cluster=address))
    local_result = symptrace.screen(POSTS)
    cluster_result = symptrace.screen(POSTS, cluster=address)
    assert local_result.scores.equals(cluster_result.scores)
    assert local_result.evidence.equals(cluster_result.evidence)


def test_a_worker_that_is_killed_midway_changes_nothing(cluster, fit, tmp_path):
    address, (_, *workers) = cluster
    marker = tmp_path / "killed"
    model = fit("bag-of-words")

    class WorkerKillingMethod(BagOfWords):
        def features(self, posts):
            import os
            import signal

            if "s2_08" in posts.frame["subject"] and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            return super().features(posts)

    method = WorkerKillingMethod()
    vars(method).update(vars(model.method))
    assert symptrace.predict(replace(model, method=method), POSTS, cluster=address).equals(
        symptrace.predict(model, POSTS)
    )
    time.sleep(0.1)
    assert sorted(worker.poll() is None for worker in workers) == [False, True]


@pytest.mark.parametrize("address", ["tcp://head.example:8786", "head.example:8786", "127.0.0.1.example:1"])
def test_an_address_beyond_loopback_needs_tls(address):
    with raises_input_error("unencrypted"):
        validate_scheduler_address(address)


def test_scheduler_addresses_are_normalized():
    assert validate_scheduler_address("localhost:8786") == "tcp://localhost:8786"
    assert validate_scheduler_address("tcp://[::1]:8786") == "tcp://[::1]:8786"
    assert validate_scheduler_address("tls://head.example:8786") == "tls://head.example:8786"
    with raises_input_error("scheduler's address"):
        validate_scheduler_address("localhost")


def test_tls_needs_certificates(fit):
    with raises_input_error("no certificates"):
        symptrace.predict(fit("bag-of-words"), POSTS, cluster="tls://127.0.0.1:1")
