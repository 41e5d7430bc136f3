"""What make and cron rely on, through the installed command."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import CANCER, CANCER_TEST, SGDTOOL, fit, problem, run, run_json, write

from sgdtool import memory
from sgdtool.cli.common import STOP_SIGNALS
from sgdtool.errors import SgdtoolError

PIPE = subprocess.PIPE
QUICK = ("train", CANCER, "-e", 1, "-q")


@pytest.fixture
def old():
    run(*QUICK, "-o", "m")
    return Path("m").read_bytes()


def assert_only_the_old_model(old):
    assert os.listdir() == ["m"] and Path("m").read_bytes() == old


def start_training_from_a_silent_pipe():
    job = subprocess.Popen(
        [SGDTOOL, "train", "-", "-o", "m"],
        stdin=PIPE,
        stderr=PIPE,
        preexec_fn=lambda: [signal.signal(how, signal.SIG_DFL) for how in STOP_SIGNALS],  # nohup and & ignore some
    )
    job.stdin.write(CANCER.read_bytes() * 30)  # more than a pipe holds, so the job has begun to read
    job.stdin.flush()
    return job


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_the_old_model(old, how):
    with start_training_from_a_silent_pipe() as job:
        job.send_signal(how)
        assert job.wait(timeout=20) == -how and not job.stderr.read()
    if how == signal.SIGKILL:
        assert Path("m").read_bytes() == old
        run(*QUICK, "-o", "m")
    assert_only_the_old_model(old)


SWALLOW_A_SIGNAL = """
import contextlib, signal, sgdtool.cli.main, sgdtool.runs
train_to_file = sgdtool.runs.train_to_file
def swallowing(*arguments):
    with contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGTERM)
    train_to_file(*arguments)
sgdtool.runs.train_to_file = swallowing
sgdtool.cli.main.run()
"""


def test_a_signal_that_a_library_swallows_still_stops_the_run(old):
    command = [sys.executable, "-c", SWALLOW_A_SIGNAL, "train", "-", "-o", "m"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as job:
        assert job.wait(timeout=20) == -signal.SIGTERM
    assert_only_the_old_model(old)


def test_a_second_job_on_one_model_is_refused(old):
    with start_training_from_a_silent_pipe() as job:
        assert "another job" in run(*QUICK, "--resume", "m", "-o", "m", status=1).stderr
    assert job.returncode == 0 and Path("m").read_bytes() != old


def test_a_bad_line_leaves_the_old_model(old):
    assert "<stdin>:3: " in run("train", "-", "-o", "m", stdin=b"0 1:1\n1 2:1\n1 x\n", status=1).stderr
    assert_only_the_old_model(old)


@pytest.mark.parametrize("words", [["train", CANCER, "-o", "m"], ["predict", "m", *[CANCER] * 3, "-o", "p"]])
def test_a_full_disk_leaves_the_old_model(old, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = subprocess.run([SGDTOOL, *words], capture_output=True, preexec_fn=limit)
    assert done.returncode == 1 and b"cannot write" in done.stderr
    assert_only_the_old_model(old)


def test_a_spill_that_fails_names_its_folder(tiny_windows, monkeypatch):
    monkeypatch.setenv("TMPDIR", "absent")
    with pytest.raises(SgdtoolError, match="cannot spill rows to absent"):
        fit(*problem(3000), epochs=2)


def test_a_model_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "total_memory", lambda: 10_000)
    with pytest.raises(SgdtoolError, match="200 features"):
        fit(*problem(10, width=200))


@pytest.mark.parametrize("out", ["absent/m", ".", "new/"])
def test_an_unwritable_output_is_found_before_any_input_is_read(out):
    with subprocess.Popen([SGDTOOL, "train", "-", "-o", out], stdin=PIPE, stderr=PIPE) as job:
        assert job.wait(timeout=20) == 1 and b"cannot write" in job.stderr.read()


def test_an_input_is_never_overwritten(old):
    Path("data").write_bytes(CANCER.read_bytes())
    os.link("data", "alias")
    run("train", "data", "-o", "alias", status=2)
    run("train", CANCER, "--test", "data", "-o", "data", status=2)
    run("predict", "m", "data", "-o", "m", status=2)
    os.link("data", "m.checkpoint")
    run("train", "data", "-o", "m", "--checkpoint", 9, status=2)
    assert Path("data").read_bytes() == CANCER.read_bytes() and Path("m").read_bytes() == old


def test_a_symlink_is_followed_and_permissions_are_kept(old):
    os.chmod("m", 0o640)
    os.symlink("m", "link")
    run(*QUICK, "--seed", 1, "-o", "link")
    assert os.path.islink("link") and Path("m").read_bytes() != old and os.stat("m").st_mode & 0o777 == 0o640


def test_dev_stdout_appends_as_the_shell_asks(old):
    Path("p").write_text("first\n")
    with open("p", "ab") as out:
        subprocess.run([SGDTOOL, "predict", "m", CANCER, "-o", "/dev/stdout"], stdout=out, check=True)
    assert Path("p").read_text() == "first\n" + run("predict", "m", CANCER).stdout


def test_predict_answers_each_line_and_ends_quietly_when_its_reader_leaves(old):
    line = CANCER.read_bytes().splitlines(keepends=True)[0]
    with subprocess.Popen([SGDTOOL, "predict", "m", "-"], stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as job:
        os.set_blocking(job.stdout.fileno(), False)
        for _ in range(3):
            job.stdin.write(line)
            deadline = time.monotonic() + 20
            while not (answer := job.stdout.read(100)) and time.monotonic() < deadline:
                time.sleep(0.005)
            assert answer == b"0\n"
        job.stdout.close()
        job.stdin.write(line)
        assert job.wait(timeout=20) == -signal.SIGPIPE and not job.stderr.read()


def test_gates(old):
    gated = ("train", CANCER, "-o", "m", "--test", CANCER_TEST)
    assert "auc 0.9" in run(*gated, "--require", "auc>1", "--require", "error<50%", status=3).stderr
    assert "old model" in run(*gated, "--keep-best", "--max-rows", 25, status=3).stderr
    run(*gated, "--require", "r2>0", status=2)
    run(*gated, "--keep-best", "--loss", "hinge", status=2)
    run("train", CANCER, "-o", "m", "--keep-best", status=2)
    run("eval", "m", CANCER_TEST, "--require", "error<=0", status=3)
    run("eval", "m", CANCER_TEST, "--require", "auc", status=2)
    assert_only_the_old_model(old)
    assert "passed" in run(*gated, "--keep-best", "--require", "f1>=0.9").stderr
    assert "passed" in run(*gated, "--keep-best", "auc").stderr and Path("m").read_bytes() != old


def test_skipping_bad_lines(old):
    lines = CANCER.read_bytes().splitlines(keepends=True)
    Path("dirty").write_bytes(b"".join([b"1 x\n", *lines[:9], b"0 1:nan\n", *lines[9:]]))
    assert "dirty:11: " in run("train", "dirty", "--skip-bad-lines", 1, status=1).stderr
    warning = run("train", "dirty", "-e", 1, "--skip-bad-lines", 2).stderr
    assert "skipped 2" in warning and "dirty:1: " in warning and "dirty:11: " in warning
    assert run_json("eval", "dirty.model", "dirty", "--skip-bad-lines", 2) == run_json("eval", "m", CANCER)
    clean = run("predict", "m", CANCER).stdout.split()
    assert run("predict", "m", "dirty", "--skip-bad-lines", 2).stdout.split() == ["nan", *clean[:9], "nan", *clean[9:]]


def test_features_that_do_not_fit_the_model_draw_a_warning():
    x, y = problem(200)
    run("train", write("a", x, y), "-o", "m", "-e", 1)
    assert not run("eval", "m", "a").stderr
    assert not run("eval", "m", write("b", x[:, [*range(8), 0]], y)).stderr
    assert "one higher" in run("predict", "m", write("b", x[:, [0, *range(8)]] * ([0] + [1] * 8), y)).stderr
    assert "50% of the values" in run("eval", "m", write("b", x[:, [*range(8)] * 2], y)).stderr
