"""Two real data sets from Debian's packages, as svmlight files. docs/studies/averaging.md credits their makers."""

import gzip
import math
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from running import write_rows

ARTEFACT = "06"  # WordNet's lexicographer file of man-made objects
SHIRTS = (0, 6)  # Fashion-MNIST's T-shirt and shirt


def from_debian(package: str, path: str, folder: Path) -> Path:
    """A path of the package: as installed, or else unpacked into `folder`, which needs no privileges."""
    for root in (Path("/"), folder):
        if (root / path).exists():
            return root / path
    if not shutil.which("apt-get"):
        sys.exit(f"This study needs Debian's {package}. Unpack that package into {folder}.")
    subprocess.run(["apt-get", "download", package], cwd=folder, check=True)
    subprocess.run(["dpkg-deb", "-x", next(folder.glob(f"{package}_*.deb")), folder], check=True)
    return folder / path


def wordnet(folder: Path) -> tuple[Path, Path]:
    """Does a noun's definition describe an artefact? Rows are tf-idf of its words, of length 1."""
    lines = from_debian("wordnet-base", "usr/share/wordnet/data.noun", folder).read_text().splitlines()
    entries = [line for line in lines if not line.startswith(" ")]
    entries = [entries[at] for at in np.random.default_rng(0).permutation(len(entries))]
    labels = [int(entry.split()[1] == ARTEFACT) for entry in entries]
    words = [sorted(set(re.findall("[a-z]+", entry.partition("|")[2].lower()))) for entry in entries]
    cut = 3 * len(entries) // 4
    counts = Counter(word for row in words[:cut] for word in row)
    vocabulary = {word: (index, math.log(cut / counts[word])) for index, word in enumerate(sorted(counts), 1)}
    rows = [[vocabulary[word] for word in row if word in vocabulary] for row in words]
    lengths = [math.hypot(*(value for _, value in row)) for row in rows]
    rows = [[(index, value / length) for index, value in row] for row, length in zip(rows, lengths, strict=True)]
    return write_rows(folder / "wordnet.svm", labels[:cut], rows[:cut]), write_rows(
        folder / "wordnet-test.svm", labels[cut:], rows[cut:]
    )


def fashion(folder: Path) -> tuple[Path, Path]:
    """Is the picture of a shirt or T-shirt? Each feature is the mean of 2 by 2 pixels, from 0 to 1."""
    source = from_debian("dataset-fashion-mnist", "usr/share/datasets/fashion-mnist", folder)

    def write(part: str, name: str) -> Path:
        labels = np.frombuffer(gzip.decompress((source / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:], "u1")
        pixels = np.frombuffer(gzip.decompress((source / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:], "u1")
        table = pixels.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(-1, 196) / 255
        rows = (((index, value) for index, value in enumerate(row.tolist(), 1) if value) for row in table)
        return write_rows(folder / name, np.isin(labels, SHIRTS).astype(int).tolist(), rows)

    return write("train", "fashion.svm"), write("t10k", "fashion-test.svm")
