#!/usr/bin/env bash
# Build an sdist, build a wheel from that, install it outside the checkout, and use it.
set -euo pipefail
python=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m build --outdir "$scratch/dist" . >"$scratch/build.log" 2>&1 || { cat "$scratch/build.log"; exit 1; }
"$python" -m venv "$scratch/env"
cp data/iris.*.svm "$scratch"
cd "$scratch"
env/bin/pip install -q dist/*.whl
env/bin/sgdtool train iris.train.svm
env/bin/sgdtool eval iris.train.svm.model iris.test.svm
