"""export, with the real consumers; LIBLINEAR's models as input; and inspect."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import CANCER, DATA, problem, run, run_json, write
from test_multilabel import label_sets, write_sets

needs_liblinear = pytest.mark.skipif(not shutil.which("liblinear-train"), reason="needs Debian's liblinear-tools")


def numbers(model, output):
    return np.loadtxt(run("predict", model, "d.svm", "--output", output).stdout.splitlines(), ndmin=2)


def trained(classes, options, rubbish=False):
    x, y = problem(600, width=12, classes=classes, density=0.6, strength=4)
    x[:, 3], x[:, 5] = 0, x[:, 5] + 1000
    if rubbish:
        x[::50, [0, 5]] = -99999
    y = np.round(np.exp(y / 4)) if "poisson" in options else 5 * y - 3
    run("train", write("d.svm", x.astype(np.float32), y), "-o", "m", "-e", 3, *options.split())
    return np.c_[np.zeros(len(x)), x].astype(np.float32)


def liblinear_predicts(model, *options):
    subprocess.run(["liblinear-predict", "-q", *options, "d.svm", model, "out"], check=True, capture_output=True)
    lines = Path("out").read_text().splitlines()
    if not options:
        return np.loadtxt(lines, ndmin=2)
    return np.loadtxt(lines[1:])[:, 1:][:, np.argsort(np.array(lines[0].split()[1:], float))]


@needs_liblinear
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, ""),
        (2, "-l hinge"),
        (2, "--class-weight 2=9"),
        (4, ""),
        (4, "-l squared-hinge"),
        (0, "-l huber"),
        (2, "--l1 0.02"),
    ],
)
def test_liblinear_predicts_the_same(classes, options):
    trained(classes, options)
    run("export", "m", "--format", "liblinear", "-o", "exported")
    for theirs in (liblinear_predicts("exported"), numbers("exported", "label")):
        np.testing.assert_allclose(theirs, numbers("m", "label"), atol=2e-3)
    if classes == 2 and "hinge" not in options and "weight" not in options:
        np.testing.assert_allclose(liblinear_predicts("exported", "-b", "1")[:, 1:], numbers("m", "proba"), atol=1e-4)
    else:  # it must refuse, rather than give probabilities of its own
        with pytest.raises(subprocess.CalledProcessError):
            liblinear_predicts("exported", "-b", "1")


@needs_liblinear
@pytest.mark.parametrize("solver", [0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13])
@pytest.mark.parametrize(("classes", "bias"), [(2, -1), (2, 3), (3, 1)])
def test_liblinears_models_are_read(solver, classes, bias):
    x, y = problem(200, classes=classes, density=0.5, seed=bias + 1)
    subprocess.run(
        ["liblinear-train", "-q", "-s", str(solver), "-B", str(bias), write("d.svm", x, 7 - 3 * y), "m"], check=True
    )
    np.testing.assert_allclose(numbers("m", "label"), liblinear_predicts("m"), atol=1e-4)
    if solver in (0, 6, 7):
        np.testing.assert_allclose(
            numbers("m", "proba"), liblinear_predicts("m", "-b", "1")[:, int(classes == 2) :], atol=1e-5
        )
    assert run_json("eval", "m", "d.svm")[0]["cost"] is None


@pytest.mark.parametrize("body", ["1\n2\n", "1\n2\n3", "1\n2\n3\n4\n", "1\nx\n3\n", "1\nnan\n3\n"])
def test_a_damaged_liblinear_model_is_refused(body):
    Path("m").write_text(f"solver_type L2R_LR\nnr_class 2\nlabel 1 0\nnr_feature 2\nbias 1\nw\n{body}")
    assert "damaged" in run("predict", "m", CANCER, status=1).stderr


@pytest.mark.parametrize(
    ("classes", "options", "rubbish", "cause"),
    [(2, "--scale unit", False, "length 1"), (0, "-l poisson", False, "link"), (2, "", True, "outliers")],
)
def test_what_liblinear_cannot_express_is_refused(classes, options, rubbish, cause):
    trained(classes, options, rubbish)
    assert (
        cause in run("export", "m", "--format", "liblinear", "-o", "out", status=2).stderr and not Path("out").exists()
    )


@pytest.mark.parametrize(("index", "kind"), [(0, "liblinear"), (2**40, "liblinear"), (2**40, "onnx")])
def test_an_index_out_of_range_is_refused(index, kind):
    Path("d.svm").write_text(f"1 {index}:1\n0 {index}:-1\n" * 5)
    run("train", "d.svm", "-o", "m")
    assert "cannot express" in run("export", "m", "--format", kind, "-o", "out", status=2).stderr


CASES = [
    (2, "", False),
    (2, "-l hinge", True),
    (4, "--class-weight 2=3", False),
    (2, "--scale unit --l1 0.001", False),
    (0, "-l poisson", False),
]


def onnx_outputs(x):
    runtime = pytest.importorskip("onnxruntime")
    run("export", "m", "--format", "onnx", "-o", "m.onnx")
    session = runtime.InferenceSession("m.onnx", providers=["CPUExecutionProvider"])
    return {
        output.name: value
        for output, value in zip(session.get_outputs(), session.run(None, {"features": x}), strict=True)
    }


@pytest.mark.parametrize(("classes", "options", "rubbish"), CASES)
def test_onnxruntime_predicts_the_same(classes, options, rubbish):
    outputs = onnx_outputs(trained(classes, options, rubbish))
    assert list(outputs) == (["label", "score", "proba"] if classes else ["value"])
    for name, values in outputs.items():
        np.testing.assert_allclose(
            values.reshape(600, -1), numbers("m", name.replace("value", "label")), atol=1e-4, rtol=1e-5
        )


def test_onnxruntime_gives_the_same_label_sets():
    x, marks = label_sets(500)
    marks[:, 0] |= ~marks.any(axis=1)
    run("train", write_sets("d.svm", x, marks, np.arange(4)), "--multilabel", "-o", "m", "-e", 2)
    called = onnx_outputs(np.c_[np.zeros(500), x].astype(np.float32))["label"]
    assert [",".join(map(str, np.flatnonzero(own))) for own in called] == run("predict", "m", "d.svm").stdout.split()


@pytest.mark.parametrize(("classes", "options", "rubbish"), CASES[:4])
def test_the_json_holds_all_that_scoring_needs(classes, options, rubbish):
    x = trained(classes, options, rubbish).astype(np.float64)
    model = json.loads(run("export", "m", "--format", "json", "-o", "-").stdout)
    assert bool(model["bounds"]) == rubbish
    x = np.r_[x / np.linalg.norm(x, axis=1, keepdims=True) if model["unit_rows"] else x, 0 * x[:1]]
    for index, own in model["bounds"].items():
        values = x[:, int(index)]
        values[:] = np.select([values < own["low"], values > own["high"]], [own["below"], own["above"]], values)
    own = model["bias"] + sum(np.outer(x[:-1, int(j)] - x[-1, int(j)], w) for j, w in model["weights"].items())
    np.testing.assert_allclose(own, numbers("m", "score"), atol=1e-4)
    odds = np.exp(model["calibration"]["slope"] * own + model["calibration"]["offsets"])
    np.testing.assert_allclose(
        odds / (odds.sum(axis=1, keepdims=True) + (classes == 2)), numbers("m", "proba"), atol=1e-4
    )


@pytest.mark.parametrize(
    "names",
    [b"a\nb \x1b[2J\nc\n", b"\xef\xbb\xbfa\r\nb \x1b[2J\r\nc", b"3\tc\n1 a\n\n2: b \x1b[2J\n"],
    ids=["plain", "windows", "indexed"],
)
def test_inspect_gives_weights_in_the_inputs_units_with_their_names(names):
    x = problem(500, width=3)[0] * [1, 1000, 0.01]
    run("train", write("d.svm", x, x @ [2, -0.005, 30] + 4), "-l", "squared", "-a", "exact", "--lambda", 0, "-o", "m")
    Path("names").write_bytes(names)
    (output,) = run_json("inspect", "m", "--names", "names")[0]["outputs"]
    assert [(entry["index"], entry["name"][0]) for entry in output["heaviest"]] == [(3, "c"), (1, "a"), (2, "b")]
    np.testing.assert_allclose(
        [output["bias"], *(e["weight"] for e in output["heaviest"])], [4, 30, 2, -0.005], rtol=1e-3
    )
    table = run("inspect", "m", "--names", "names").stdout
    assert r"b \x1b[2J" in table and "--algorithm exact --loss squared --lambda 0" in table


def test_inspect_gives_the_history_and_sparsity():
    epochs = run_json("train", DATA / "iris.train.svm", "--l1", 0.1, "-e", 20, "-o", "m")
    (facts,) = run_json("inspect", "m", "--top", 1)
    assert [epoch["loss"] for epoch in facts["history"]] == [epoch["loss"] for epoch in epochs]
    assert facts["labels"] == [0, 1, 2] and 0 < facts["sparsity"] == 1 - facts["nonzero_weights"] / 12
