"""What both studies share: running the command, and putting tables into their pages."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

ROOT = Path(__file__).resolve().parents[2]
SGDTOOL = Path(sys.executable).with_name("sgdtool")


def parse_arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/studies", help="for the data and the models")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs/studies", help="for the figures and the tables")
    parser.add_argument("--reuse", action="store_true", help="keep the models of an earlier run")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    return arguments


def sgdtool(*words: object) -> None:
    subprocess.run([SGDTOOL, *map(str, words)], check=True)


class Trainer:
    """Runs `sgdtool train DATA --test TEST OPTIONS`, one on each core."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._folder, self._reuse = arguments.folder, arguments.reuse

    def model(self, data: Path, test: Path, options: str) -> Path:
        return self._folder / f"{data.stem}-{hashlib.sha256(f'{test.name} {options}'.encode()).hexdigest()[:12]}.model"

    def train_all(self, runs: Iterable[tuple[Path, Path, str]]) -> None:
        runs = list(dict.fromkeys(runs))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(tqdm(pool.map(lambda run: self._train(*run), runs), total=len(runs), unit="run", disable=None))

    def training(self, data: Path, test: Path, options: str) -> dict | None:
        """What the model records of its training. None if that diverged."""
        if not (path := self.model(data, test, options)).exists():
            return None
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("header.json"))["training"]

    def _train(self, data: Path, test: Path, options: str) -> None:
        model = self.model(data, test, options)
        if not (self._reuse and model.exists()):
            model.unlink(missing_ok=True)
            command = [SGDTOOL, "train", data, "--test", test, "-o", model, "-q", "--threads", "1", *options.split()]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.stderr and "diverged" not in done.stderr:
                raise RuntimeError(f"{data.name} {options}: {done.stderr}")


def write_rows(path: Path, labels: Iterable[int], rows: Iterable[Iterable[tuple[int, float]]]) -> Path:
    with open(path, "w") as out:
        for label, pairs in zip(labels, rows, strict=True):
            print(label, *(f"{index}:{value:.6g}" for index, value in pairs), file=out)
    return path


def put_table(page: Path, name: str, heads: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """Replace the table that follows the comment `<!-- name -->`. Its first `left` columns are set left."""
    rule = "|" + "---|" * left + "--:|" * (len(heads) - left)
    head, *body = (f"| {' | '.join(cells)} |" for cells in (heads, *rows))
    table = "\n".join([f"<!-- {name} -->", head, rule, *body]) + "\n"
    text, count = re.subn(rf"<!-- {name} -->\n(\|.*\n)*", lambda _: table, page.read_text())
    if count != 1:
        raise ValueError(f"{page} has no place for the table {name}")
    page.write_text(text)
