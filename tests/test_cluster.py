"""--cluster: the merge in one process, and then a real scheduler with real workers on loopback."""

import gzip
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import CANCER, SGDTOOL, evaluate, problem, read, run, run_json, train, write
from test_multilabel import label_sets, write_sets

from sgdtool import scoring
from sgdtool.cluster.evaluation import evaluate_on
from sgdtool.cluster.shares import deal
from sgdtool.cluster.training import train_on
from sgdtool.data.reader import Reading, read_blocks
from sgdtool.data.sources import find_sources
from sgdtool.errors import SgdtoolError
from sgdtool.inputs import Files
from sgdtool.model.file import read_model
from sgdtool.settings import Settings
from sgdtool.training.job import Job


class HerePool:
    """Runs each task at once, through pickle as a worker would."""

    learners = 4

    def submit(self, work, *arguments):
        return pickle.loads(pickle.dumps(work(*pickle.loads(pickle.dumps(arguments)))))

    def results(self, handles):
        return handles


def merged(*paths, **settings):
    return train_on(HerePool(), Job(Files(find_sources(paths), Reading()), Settings(**settings)), [], 1)


@pytest.fixture
def fine_slices(tiny_windows, monkeypatch):
    monkeypatch.setattr("sgdtool.cluster.shares.LEAST_SLICE_BYTES", 1000)
    monkeypatch.setattr("sgdtool.data.chunks.CHUNK_BYTES", 1 << 14)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("count", [1, 3, 50])
def test_every_row_is_in_one_share_and_a_bad_line_keeps_its_number(end, packed, count, fine_slices):
    lines = ["900 5 2", *(f"{at} 1:1{' ' * (at % 70)}{' #' * (at % 400 == 1) * 3000}" for at in range(900))]
    for name, text in (("good", end.join(lines)), ("bad", end.join([*lines[:776], "1 x", *lines[776:]]))):
        Path(name).write_bytes(gzip.compress(text.encode()) if packed else text.encode())

    def labels(name):
        shares = deal(find_sources([name]), count)
        return [
            x for share in shares for block in read_blocks(share, Reading(), len) for x in block.rows.labels.tolist()
        ]

    assert sorted(labels("good")) == [label for label, *_ in read("good")] == list(range(900))
    with pytest.raises(SgdtoolError, match="bad:777: "):
        labels("bad")


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("width", "density", "classes"), [(10, 1, 2), (300, 0.03, 3)])
def test_shards_of_one_class_each_give_a_good_model(packed, width, density, classes, fine_slices):
    x, y = problem(14_000, width, classes, density)
    x, seen = x * np.geomspace(0.01, 100, width), np.arange(len(y)) < 10_000
    paths = [write(f"{label}.svm", x[seen & (y == label)], y[seen & (y == label)]) for label in range(classes)]
    for path in paths if packed else ():
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    own, alone = (evaluate(model, x[~seen], y[~seen])["loss"] for model in (merged(*paths), train(*paths)))
    assert own < 1.02 * alone


@pytest.mark.parametrize("settings", [{"l2": 1e-3}, {"c": 0.05, "loss": "squared"}])
def test_a_given_penalty_keeps_its_strength(settings, fine_slices):
    x, y = problem(8000, 400, 0 if "loss" in settings else 2, density=0.02)
    data = write("d.svm", x, y)
    own, least = (
        evaluate(m, x, y)["cost"]
        for m in (merged(data, epochs=16, **settings), train(data, algorithm="exact", **settings))
    )
    assert own < 1.01 * least


def test_a_hinge_model_is_calibrated(fine_slices):
    x, y = problem(9000)
    data = write("d.svm", x, y)
    assert evaluate(merged(data, loss="hinge"), x, y)["log_loss"] < 1.03 * evaluate(train(data), x, y)["log_loss"]


@pytest.mark.parametrize("task", [{}, {"loss": "squared"}, {"multilabel": True}])
def test_merged_figures_are_those_of_one_process(task, fine_slices):
    x, y = problem(5000, classes=0 if "loss" in task else 3)
    data = write_sets("d.svm", *label_sets(5000)) if "multilabel" in task else write("d.svm", x, y + 1000)
    model, sources = merged(data, **task), find_sources([data])
    own, alone = (
        evaluate_on(HerePool(), model, sources, Reading(), (), False),
        scoring.evaluate(model, sources, Reading()),
    )
    for key in [key for key, value in own.items() if isinstance(value, list)]:
        assert own.pop(key) == alone.pop(key)
    assert own == pytest.approx(alone) and own["error"] < 0.7 * own["baseline_error"]


@pytest.mark.parametrize("options", ["-a ftrl", "-a exact", "--l1 1e-4", "--schedule decay", "--rank", "--holdout 0.1"])
def test_what_has_no_sound_merge_is_refused(options):
    assert "cluster" in run("train", CANCER, "--cluster", "local", *options.split(), status=2).stderr


def test_an_unreachable_scheduler():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        done = run("train", CANCER, "-o", "m", "--cluster", f"127.0.0.1:{own.getsockname()[1]}", status=1)
    assert "cannot reach a Dask scheduler" in done.stderr and done.stderr.count("\n") == 1 and not Path("m").exists()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two worker processes."""
    dask, ready = Path(sys.executable).with_name("dask"), tmp_path / "scheduler.json"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*words):
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        return subprocess.Popen([dask, *words, *quiet], stderr=subprocess.DEVNULL, env=environment, cwd="/")

    processes = [start("scheduler", "--port", "0", "--scheduler-file", ready)]
    try:
        while not (ready.exists() and ready.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(ready.read_text())["address"]
        processes += [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_real_cluster_survives_a_killed_worker_and_gives_the_same_model(cluster):
    address, workers = cluster
    rng = np.random.default_rng(0)
    pairs = rng.integers(1, 500, (520_000, 2)) + np.array([0, 500])
    labels = rng.standard_normal(1000)[pairs].sum(axis=1) + rng.logistic(size=len(pairs)) > 0
    os.mkdir("parts")
    for label in (0, 1):
        Path(f"parts/{label}").write_text("".join(f"{label} {a}:1 {b}:1\n" for a, b in pairs[labels == label].tolist()))
    words = ["train", "parts", "--workers", "2", "--json", "--cluster"]
    with subprocess.Popen([SGDTOOL, *words, address, "-o", "m"], stdout=subprocess.PIPE) as training:
        assert json.loads(training.stdout.readline())["epoch"] == 1
        workers[0].send_signal(signal.SIGKILL)
        assert json.loads(training.stdout.readline())["epoch"] == 2 and training.wait(60) == 0
    assert run(*words, "local", "-o", "local").stderr == "" and Path("m").read_bytes() == Path("local").read_bytes()

    run("train", "parts", "-o", "alone")
    (own,), (alone,) = run_json("eval", "m", "parts", "--cluster", address), run_json("eval", "alone", "parts")
    assert (
        own["loss"] == pytest.approx(run_json("eval", "m", "parts")[0]["loss"]) and own["loss"] < 1.02 * alone["loss"]
    )
    run("train", "parts/0", "--resume", "m", "-o", "m", "--max-rows", 100)

    with open("parts/1", "a") as part:
        part.write("1 2:x\n")
    assert f"parts/1:{labels.sum() + 1}: in '2:x'" in run(*words, address, "-o", "m", status=1).stderr

    run("train", CANCER, "--cluster", address, "-o", "small", "--test", CANCER)
    run("train", CANCER, "-o", "here")
    assert np.array_equal(read_model("small").weights, read_model("here").weights)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_feature_that_is_huge_in_one_file_is_treated_alike_in_training_and_scoring(seed, fine_slices):
    x, y = problem(10_000)
    x = np.c_[x, problem(10_000, width=1, seed=1)[0] * np.where(np.arange(10_000) < 8000, 1, 1e4)[:, None]]
    paths = [write(f"{at}.gz", x[at : at + 2000], y[at : at + 2000]) for at in range(0, 10_000, 2000)]
    for path in paths:
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    assert evaluate(merged(*paths, seed=seed), x, y)["loss"] < 1.05 * evaluate(train(*paths), x, y)["loss"]


def test_a_file_that_is_not_the_clients_is_refused():
    sources = find_sources([write("d.svm", *problem(100))])
    write("d.svm", *problem(200))
    with pytest.raises(SgdtoolError, match="not the size"):
        list(read_blocks(deal(sources, 2)[0], Reading(), len))
