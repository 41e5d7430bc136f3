import bz2
import gzip
import lzma
from pathlib import Path

import numpy as np
import pytest
from helpers import problem, read, read_text, write
from xopen import xopen

from sgdtool.data import chunks, features
from sgdtool.data.features import FeatureIndex
from sgdtool.errors import SgdtoolError


@pytest.fixture
def text():
    return write("clean.svm", *problem(300, density=0.5)).read_bytes()


@pytest.mark.parametrize("chunk_bytes", [7, 100, 4096])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_block_size_and_threads_change_neither_rows_nor_line_numbers(text, chunk_bytes, threads, line_end, monkeypatch):
    expected = read("clean.svm")
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    text = text.replace(b"\n", line_end)
    assert read_text(text, threads=threads) == expected
    with pytest.raises(SgdtoolError, match=r"^f\.svm:301: "):
        read_text(text + b"1 x" + line_end + text + b"1 y", threads=threads)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_archives_are_read_by_content_and_refused_when_cut(text, suffix):
    with xopen(f"packed.{suffix}", "wb", threads=0) as out:
        out.write(text)
    packed = Path(f"packed.{suffix}").read_bytes()
    assert read_text(packed) == read("clean.svm")
    assert read_text(packed + packed) == read("clean.svm") * 2
    for cut in (len(packed) // 2, len(packed) - 1):
        with pytest.raises(SgdtoolError, match=r"^f\.svm: .*cut short"):
            read_text(packed[:cut])


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_damage_at_the_start_of_a_later_stream_is_not_taken_for_the_end(pack):
    packed = pack(write("clean.svm", *problem(3000)).read_bytes())
    with pytest.raises(SgdtoolError, match="damaged"):
        read_text(packed + b"x" + packed[1:])


def test_a_folder_is_read_in_name_order_without_its_hidden_files():
    Path("parts/day2").mkdir(parents=True)
    for name, content in {"b": "2", "a": "1\n", "c": "", "day2/a": "3\n", "_SUCCESS": "x", ".a.crc": "x"}.items():
        Path("parts", name).write_text(content)
    assert [label for label, _, _ in read("parts")] == [1, 2, 3]


def test_each_file_counts_its_own_lines(text):
    Path("bad.svm").write_text("1\nx\n")
    with pytest.raises(SgdtoolError, match=r"^bad\.svm:2: "):
        read("clean.svm", "bad.svm")


def test_max_rows_does_not_look_past_its_rows():
    assert len(read_text("1\n2\nx\n", max_rows=2)) == 2
    with pytest.raises(SgdtoolError):
        read_text("1\n2\nx\n", max_rows=3)


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 64)
    monkeypatch.setattr(chunks, "LONGEST_LINE", 1000)
    assert len(read_text("1\n1" + " " * 999 + "\n")) == 2
    with pytest.raises(SgdtoolError, match=r"^f\.svm:2: .*longer than"):
        read_text("1\n1" + " " * 1000 + "\n")


@pytest.mark.parametrize("bits", [10, 16, 22, 64])
def test_slots_follow_the_order_of_appearance(bits, monkeypatch):
    monkeypatch.setattr(features, "DIRECT_FLOOR", 64)
    monkeypatch.setattr(features, "FEWEST_CELLS", 1)
    rng = np.random.default_rng(bits)
    pool = np.r_[rng.integers(0, 2**bits, 30_000, np.uint64), np.array([0, 2**64 - 1], np.uint64)]
    indices = np.r_[rng.choice(pool, 60_000), pool[-2:]]
    index, slots, expected = FeatureIndex(), np.empty(len(indices), np.uint32), {}
    for start in range(0, len(indices), 777):
        index.add(indices[start : start + 777], slots[start : start + 777])
    assert slots.tolist() == [expected.setdefault(key, len(expected)) for key in indices.tolist()]
    assert index.keys.tolist() == list(expected)
    found = FeatureIndex.of(index.keys).look_up(pool)
    assert found.tolist() == [expected.get(key, len(expected)) for key in pool.tolist()]


def test_an_empty_subfolder_is_passed_over_unless_it_is_all_there_is():
    Path("logs/tomorrow").mkdir(parents=True)
    with pytest.raises(SgdtoolError, match=r"^logs: the folder is empty"):
        read("logs")
    Path("logs/today").write_text("1 2:3\n")
    assert read("logs") == [(1, 1, [(2, 3)])]
