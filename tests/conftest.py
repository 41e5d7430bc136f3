import pytest

from sgdtool.data import chunks, spill, windows


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tiny_windows(monkeypatch):
    """A few thousand rows then take every path that a large input does."""
    large = windows.Limits(rows=2000, entries=40_000)
    monkeypatch.setattr(windows, "LARGE", large)
    monkeypatch.setattr(spill, "LARGE", large)
    monkeypatch.setattr(windows, "SMALL", windows.Limits(rows=1000, entries=20_000))
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1 << 15)
