import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import fit, loss_on, problem, run, run_json, scores, write

from sgdtool.data.reader import Reading
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.model.file import read_model
from sgdtool.runs import Request, train_to_file
from sgdtool.training.observer import Observer

X, Y = problem(6000, density=0.6)


def train(*paths, out="m", observer=None, **options):
    request = {name: options.pop(name) for name in ("resume", "new_only", "checkpoint") if name in options}
    train_to_file(Request([str(path) for path in paths], out, options, **request), Reading(), observer or Observer())
    return read_model(out, with_state=True)


def rows_learned(*paths):
    return int(train(*paths, resume="m", new_only=True).state["task/rows"])


@pytest.mark.parametrize("schedule", ["adaptive", "decay"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l2", [0, 1e-3])
def test_one_part_and_then_the_other_is_both(schedule, classes, l2):
    x, y = problem(4000, classes=classes, density=0.6)
    x[:2000, -1] = 0
    fixed = {"schedule": schedule, "l2": l2, "eta0": 0.1, "scale": "none", "shuffle": False, "epochs": 1}
    train(write("a", x[:2000], y[:2000]), **fixed)
    resumed = train(write("b", x[2000:], y[2000:]), resume="m")
    np.testing.assert_allclose(scores(resumed, x), scores(train("a", "b", out="both", **fixed), x), atol=1e-5)


@pytest.mark.parametrize("scale", ["auto", "unit", "standard", "whiten"])
def test_a_resumed_model_takes_new_features_and_classes(scale):
    x, y = problem(12_000, classes=3)
    early = np.flatnonzero(y[:300] < 2)
    train(write("a", x[early, :6], y[early]), scale=scale)
    resumed = train(write("b", x, y), resume="m")
    assert resumed.classes.tolist() == [0, 1, 2] and len(resumed.indices) == 8
    assert loss_on(resumed, x, y) < 1.03 * loss_on(fit(x, y, scale=scale), x, y)


@pytest.mark.parametrize("first_rows", [12, 200])
def test_what_suited_a_few_first_rows_does_not_hold_back_many_more(first_rows):
    x, y = problem(30_000, classes=0)
    train(write("a", x[:first_rows], y[-first_rows:]), loss="squared")  # noise, which calls for a strong penalty
    assert loss_on(train(write("b", x, y), resume="m"), x, y) < 1.05 * loss_on(fit(x, y, loss="squared"), x, y)


def test_a_resumed_run_may_hold_one_class():
    before = train(write("a", X, Y), epochs=1)
    assert train(write("b", X[Y == 1][:50], Y[Y == 1][:50]), resume="m").bias > before.bias


def test_contradicting_the_stored_settings_is_a_usage_error():
    train(write("a", X[:50], Y[:50]), loss="hinge", epochs=1)
    train("a", resume="m", loss="hinge", seed=3)
    for option in ({"loss": "log"}, {"l2": 0.1}, {"shuffle": False}):
        with pytest.raises(UsageError, match="contradicts"):
            train("a", resume="m", **option)


def test_new_only_through_growth_and_rotation():
    lines = write("all", X, Y).read_bytes().splitlines(keepends=True)
    log = Path("app.log")
    log.write_bytes(b"".join(lines[:100]))
    train(log, epochs=1)
    before = os.stat("m")
    assert rows_learned(log) == 100 and os.stat("m").st_ino == before.st_ino

    log.write_bytes(b"".join(lines[:150]) + lines[150][:9])  # caught in mid-write
    assert rows_learned(log) == rows_learned(log) == 150

    Path("app.log.1.gz").write_bytes(gzip.compress(b"".join(lines[:200])))
    Path("copy").write_bytes(b"".join(lines[:180]))
    log.write_bytes(b"".join(lines[200:230]))
    assert rows_learned(log, "app.log.1.gz", "copy") == rows_learned("copy", log) == 230

    log.write_bytes(b"".join(lines[200:230]) + b"# restarted\n")
    assert rows_learned(log) == 230
    log.write_bytes(b"".join(lines[200:231]) + b"oops\n")
    with pytest.raises(SgdtoolError, match=r"app\.log:32: "):
        rows_learned(log)


def test_a_line_that_was_learned_unfinished_is_not_learned_again():
    Path("log").write_text("0 1:1\n1 2:0.5")
    train("log")
    Path("log").write_text("0 1:1\n1 2:0.55 3:1\n0 1:2\n")
    assert rows_learned("log") == 3


class Killed(Exception):  # noqa: N818
    pass


class KillsAtTheEnd(Observer):
    def on_commit(self):
        raise Killed


@pytest.mark.parametrize("options", [{}, {"epochs": 3}, {"c": 1.0}, {"epochs": 2, "l2": 1e-4, "schedule": "decay"}])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_checkpoint_leads_to_the_model_of_an_unbroken_run(tiny_windows, options, is_sorted):
    order = np.argsort(Y) if is_sorted else np.arange(len(Y))
    unbroken = train(write("a", X[order], Y[order]), out="unbroken", **options)
    with pytest.raises(Killed):
        train("a", checkpoint=2500, observer=KillsAtTheEnd(), **options)
    assert read_model("m.checkpoint").training["checkpoint"]["windows"] > 1 and not Path("m").exists()
    resumed = train("a", resume="m.checkpoint")
    np.testing.assert_array_equal(scores(resumed, X), scores(unbroken, X))
    assert resumed.state["task/rows"] == len(Y) and sorted(os.listdir()) == ["a", "m", "unbroken"]


def test_a_checkpoint_from_before_the_input_proved_sorted(tiny_windows):
    order = np.argsort((Y == 1) & (np.arange(len(Y)) > 3000), kind="stable")
    unbroken = train(write("a", X[order], Y[order]), out="unbroken")
    Path("b").write_text(Path("a").read_text() + "oops")
    with pytest.raises(SgdtoolError, match="oops"):
        train("b", checkpoint=1)
    with pytest.raises(UsageError, match="--epochs"):
        train("a", resume="m.checkpoint", epochs=2)
    np.testing.assert_array_equal(scores(train("a", resume="m.checkpoint"), X), scores(unbroken, X))


def test_one_outlier_is_not_taken_for_growth():
    before = loss_on(train(write("a", X, Y)), X, Y)
    assert loss_on(train(write("b", X[:1] + 1000, Y[:1]), resume="m"), X, Y) < 1.001 * before


def test_a_checkpoint_with_other_input(tiny_windows):
    with pytest.raises(Killed):
        train(write("a", X, Y), checkpoint=4000, observer=KillsAtTheEnd())
    with pytest.raises(SgdtoolError, match="then differs"):
        train(write("b", X[:3500], Y[:3500]), resume="m.checkpoint")
    assert train(write("c", X[-100:], Y[-100:]), resume="m.checkpoint").state["task/rows"] == 4100


@pytest.mark.parametrize("schedule", ["adaptive", "decay"])
def test_half_life_follows_a_concept_that_changes(schedule):
    x, y = problem(44_000, width=10)
    x[40_000:, :5] *= -1
    old, new = write("old", x[:40_000], y[:40_000]), write("new", x[40_000:], y[40_000:])

    def loss_after_the_change(**options):
        train(old, epochs=1, schedule=schedule, **options)
        return loss_on(train(new, resume="m"), x[40_000:], y[40_000:])

    best = loss_on(fit(x[40_000:], y[40_000:]), x[40_000:], y[40_000:])
    assert loss_after_the_change(half_life=500) < 1.05 * best < 0.8 * loss_after_the_change()


def test_resuming_from_the_command_line():
    run("train", write("a", X, Y), "-o", "m", "--no-shuffle", "-e", 1)
    assert "-o" in run("train", "a", "--resume", "m", status=2).stderr
    assert run_json("train", "a", "--resume", "m", "--new-only", "-o", "next") == []
    assert Path("next").read_bytes() == Path("m").read_bytes()
    assert run_json("train", "a", "--resume", "m", "--no-shuffle", "-o", "m")[0]["rows"] == len(Y)
