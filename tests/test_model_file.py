import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import fit, problem, scores

from sgdtool.errors import SgdtoolError
from sgdtool.model import file
from sgdtool.model.file import read_model, write_model

X, Y = problem(60, width=3, classes=3)


def save(model):
    with open("m", "wb") as stream:
        write_model(model, stream)
    return model


def test_a_model_comes_back_and_numpy_can_open_it():
    model = save(fit(X, Y, epochs=1))
    np.testing.assert_array_equal(scores(read_model("m"), X), scores(model, X))
    with np.load("m", allow_pickle=False) as archive:
        assert json.loads(archive["header.json"])["loss"] == "log"
        np.testing.assert_allclose(
            X[:, archive["indices"] - 1] @ archive["weights"] + archive["bias"], scores(model, X)
        )


def test_damage_anywhere_is_refused_or_harmless():
    expected = scores(save(fit(X, Y, epochs=1)), X)
    whole, refused = Path("m").read_bytes(), 0
    for at in range(0, len(whole), 3):
        for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]):
            Path("m").write_bytes(broken)
            try:
                np.testing.assert_array_equal(scores(read_model("m"), X), expected)
            except SgdtoolError as error:
                assert str(error).startswith("m: ")
                refused += 1
    assert refused > len(whole) / 3


@pytest.mark.parametrize(
    "change",
    [
        {"weights": np.zeros((2, 3))},
        {"bias": np.full(3, np.nan)},
        {"indices": np.ones(3, np.uint64)},
        {"clipped": np.array([3]), "bounds": np.zeros((1, 4))},
    ],
)
def test_parts_that_disagree_are_refused(change):
    save(replace(fit(X, Y, epochs=1), **change))
    with pytest.raises(SgdtoolError, match="damaged"):
        read_model("m")


def test_a_newer_format_is_refused_by_name(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "VERSION", file.VERSION + 1)
        save(fit(X, Y, epochs=1))
    with pytest.raises(SgdtoolError, match=r"^m: .*newer sgdtool"):
        read_model("m")
