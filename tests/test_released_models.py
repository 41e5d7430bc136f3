"""A model that a release wrote must open, score and resume in every later one. Never rewrite tests/models/v*."""

from pathlib import Path

import numpy as np
import pytest
from helpers import run, run_json

from sgdtool.model.file import VERSION, read_model

FOLDER = Path(__file__).with_name("models")


def test_the_present_version_has_its_models():
    assert len(list(FOLDER.glob(f"v{VERSION}/*.model"))) >= 13


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v*/*.model")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_opens_scores_and_resumes(path):
    kind, task = path.stem.split(".")
    data, old = FOLDER / f"{task}.svm", read_model(str(path))
    scores = np.loadtxt(run("predict", path, data, "--output", "score").stdout.splitlines())
    np.testing.assert_allclose(scores, np.loadtxt(path.with_suffix(".scores")), rtol=1e-7, atol=1e-7)
    assert run_json("inspect", path)[0]["task"] == task
    if kind != "exact":
        *_, epoch = run_json("train", data, "--resume", path, "-o", "resumed", "-e", 1)
        first, *_, last = old.training["history"]
        # A state that was lost would start again from the first epoch's loss.
        assert abs(epoch["loss"] - last["loss"]) < abs(epoch["loss"] - first["loss"])
        assert len(read_model("resumed").training["history"]) == len(old.training["history"]) + 1
