"""The docs' commands, run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from helpers import CANCER, CANCER_TEST, DATA, ROOT, SGDTOOL

from sgdtool.cli.main import main


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def shell(script):
    path = os.pathsep.join([os.path.dirname(SGDTOOL), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], env=os.environ | {"PATH": path, "HOME": os.getcwd()}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_the_readme():
    os.symlink(DATA, "data")
    shell("".join(blocks("README.md", "sh")[1:]))
    assert Path("diabetes.model").exists() and Path("labels.txt").exists()


@pytest.mark.parametrize("page", ["plots", "tuning", "export"])
def test_the_examples(page):
    os.symlink(DATA, "data")
    assert all(shell(script) for script in blocks(f"docs/{page}.md", "sh"))


@pytest.mark.parametrize("example", blocks("docs/python.md", "python"), ids=["functions", "estimators"])
def test_the_python_examples(example, capsys):
    os.symlink(DATA, "data")
    exec(example, {})
    assert capsys.readouterr().out


def test_the_option_reference_is_in_step():
    written = subprocess.run([sys.executable, ROOT / "scripts/write_options.py"], capture_output=True, text=True).stdout
    assert written == (ROOT / "docs/options.md").read_text(), "run `make options`"


def test_shell_completion():
    assert b"complete" in shell("_SGDTOOL_COMPLETE=bash_source sgdtool")
    request = "COMP_WORDS='sgdtool train --loss hi' COMP_CWORD=3 _SGDTOOL_COMPLETE=bash_complete sgdtool"
    assert shell(request) == b"plain,hinge\n"


def test_the_makefile_recipe():
    for name, source in {"train.svm": CANCER, "test.svm": CANCER_TEST, "new.svm": CANCER_TEST}.items():
        shutil.copy(source, name)
    Path("Makefile").write_text(blocks("docs/unattended.md", "make")[0])
    shell("make scores.txt && make -q scores.txt")
    assert Path("scores.txt").read_text().count("\n") == CANCER_TEST.read_text().count("\n")


def test_the_crontab_recipe():
    os.makedirs("clicks/logs")
    shutil.copy(CANCER, "clicks/logs/1.svm")
    shell("cd clicks\n" + blocks("docs/unattended.md", "sh")[0])
    job, model = blocks("docs/unattended.md", "crontab")[0].split(maxsplit=5)[5], Path("clicks/clicks.model")
    first = model.read_bytes()
    shutil.copy(CANCER_TEST, "clicks/logs/2.svm")
    assert shell(job) == b"" and (second := model.read_bytes()) != first
    assert shell(job) == b"" and model.read_bytes() == second


def commands_under(group):
    for command in group.commands.values():
        yield from commands_under(command) if isinstance(command, click.Group) else [command]


@pytest.mark.parametrize("command", list(commands_under(main)), ids=lambda command: command.name)
def test_every_option_is_documented(command):
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    options = [param for param in command.params if isinstance(param, click.Option)]
    names = [name for option in options for name in option.opts + option.secondary_opts]
    assert [name for name in names if not re.search(f"`{name}[` ]", pages)] == []
