import subprocess
import sys

import numpy as np
import pytest

from sgdtool.kernels.cpu import wider_builds

RUN_ON_BUILDS = """
import sys, types
builds = sys.argv.pop(1).split()
sys.modules["sgdtool.kernels.cpu"] = types.SimpleNamespace(wider_builds=lambda: builds)
from sgdtool.kernels import plain
assert plain.__file__.split("/")[-2] == [*builds, "kernels"][0]
from sgdtool.cli.main import run
run()
"""


@pytest.mark.skipif(not wider_builds(), reason="this processor runs only one build")
@pytest.mark.parametrize(
    ("classes", "options"), [(2, []), (2, ["--scaled-lambda", "0"]), (2, ["--l1", "1e-4"]), (11, [])]
)
def test_every_build_writes_the_same_model(tmp_path, classes, options):
    rng = np.random.default_rng(0)
    with open(tmp_path / "data", "w") as data:
        for _ in range(300):  # stretches in which every value is 1 are read in a way of their own
            print(rng.integers(classes), *(f"{index}:1" for index in np.unique(rng.integers(0, 5000, 20))), file=data)
        for _ in range(1500):
            indices = np.r_[:75, 100 + np.unique(rng.integers(0, 5000, rng.integers(0, 40)))]
            pairs = (f"{index}:{rng.normal():{rng.choice(['.4f', '.9g', '.17g', 'e'])}}" for index in indices)
            print(rng.integers(classes), *pairs, file=data)
    models = set()
    for skipped in range(len(wider_builds()) + 1):
        command = [sys.executable, "-c", RUN_ON_BUILDS, " ".join(wider_builds()[skipped:]), "train", "data", "-e", "1"]
        subprocess.run([*command, "-o", "model", *options], cwd=tmp_path, check=True, capture_output=True)
        models.add((tmp_path / "model").read_bytes())
    assert len(models) == 1
