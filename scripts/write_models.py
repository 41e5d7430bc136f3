"""Write a model of each kind, with its scores, into a new folder under tests/models. Run it when the format changes."""

import subprocess
import sys
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[1] / "tests/models"
KINDS = {
    "asgd": ("classes", ""),
    "hinge": ("classes", "--loss hinge --class-weight 1=2 --scale unit"),
    "whitened": ("classes", "--schedule decay --scale whiten"),
    "regression": ("regression", "--loss huber"),
    "sparse": ("classes", "--l1 0.02"),
    "fobos": ("classes", "--l1 0.02 -a sgd --schedule constant --scale standard"),
    "momentum": ("classes", "--schedule decay --momentum 0.9"),
    "ftrl": ("classes", "-a ftrl --l1 0.02"),
    "pa": ("classes", "-a pa"),
    "arow": ("classes", "-a arow"),
    "exact": ("classes", "-a exact -C 1"),
    "multilabel": ("multilabel", "--multilabel"),
    "rank": ("rank", "--rank"),
}


def write_rows() -> None:
    """Sixty synthetic rows, with labels of each kind and one absurd value."""
    rng = np.random.default_rng(0)
    x = np.round(rng.standard_normal((60, 5)), 2) * (rng.random((60, 5)) < 0.8)
    grades, targets = np.digitize(x[:, 0] + x[:, 1], [-0.5, 0.5]), np.round(x @ [3, 2, 0, 0, 1], 2)
    x[7, 0] = 9999
    labels = {
        "classes": grades,
        "regression": targets,
        "multilabel": [",".join(map(str, np.flatnonzero(row[:3] > 0))) for row in x],
        "rank": [f"{grade} qid:{at // 6}" for at, grade in enumerate(grades)],
    }
    pairs = [" ".join(f"{index}:{value:g}" for index, value in enumerate(row, 1) if value) for row in x]
    for task, column in labels.items():
        (DATA / f"{task}.svm").write_text("".join(f"{label} {row}\n" for label, row in zip(column, pairs, strict=True)))


folder, command = DATA / sys.argv[1], [sys.executable, "-m", "sgdtool"]
folder.mkdir(parents=True)
write_rows()
for kind in sys.argv[2:] or KINDS:
    task, options = KINDS[kind]
    data, model = DATA / f"{task}.svm", folder / f"{kind}.{task}.model"
    epochs = ["-e", "3"] * (kind != "exact")
    subprocess.run([*command, "train", data, "-q", "-o", model, *epochs, *options.split()], check=True)
    subprocess.run(
        [*command, "predict", model, data, "--output", "score", "-o", model.with_suffix(".scores")], check=True
    )
