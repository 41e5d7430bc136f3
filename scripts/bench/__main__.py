"""Time sgdtool beside its peers, and print Markdown tables. docs/benchmarks.md has the method."""

import argparse
import os
import shutil
import sys
from pathlib import Path

import batch
import builds
import cluster
import headline
import paths
import stream

TABLES = {
    "headline": headline.run,
    "builds": builds.run,
    "paths": paths.run,
    "spellings": paths.run_spellings,
    "exact": batch.run_exact,
    "tune": batch.run_tune,
    "loader": batch.run_loader,
    "stream": stream.run,
    "cluster": cluster.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--only", action="append", help="the rows whose names hold this text; may be repeated")
    parser.add_argument("--size", type=float, default=1, help="a multiple of the usual rows")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="for the inputs, which take 20 GB")
    arguments = parser.parse_args()
    if missing := [tool for tool in ("liblinear-train", "zstd", "xz", "bzip2") if not shutil.which(tool)]:
        sys.exit(f"This needs {', '.join(missing)}. On Debian: apt-get install liblinear-tools zstd xz-utils bzip2")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    for table in arguments.tables or TABLES:
        TABLES[table](
            arguments.size, arguments.rounds, lambda name: any(text in name for text in arguments.only or [""])
        )


if __name__ == "__main__":
    main()
