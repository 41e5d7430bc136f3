# Each target sets up what it needs in a local environment.
PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard sgdtool/kernels/*.py sgdtool/kernels/*.pxd)

.PHONY: demo test test-checked test-package lint bench studies options data clean

demo: .venv/built
	mkdir -p build
	$(BIN)/sgdtool train data/breast-cancer.train.svm -o build/demo.model --test data/breast-cancer.test.svm
	$(BIN)/sgdtool eval build/demo.model data/breast-cancer.test.svm
	$(BIN)/sgdtool predict build/demo.model data/breast-cancer.test.svm --output proba -o build/demo.proba
	head -n 3 build/demo.proba

test: .venv/built .venv/with-test
	$(BIN)/pytest -n auto --maxprocesses 8

# The same tests, on kernels built with bounds checks and without AVX.
test-checked:
	$(PYTHON) -m venv .venv-checked
	SGDTOOL_CHECKED=1 .venv-checked/bin/pip install -q '.[test]'
	.venv-checked/bin/pytest -n auto --maxprocesses 8

test-package: .venv/built .venv/with-lint
	scripts/check_package.sh $(BIN)/python

lint: .venv/built .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/built .venv/with-bench
	$(BIN)/python scripts/bench $(BENCH)

studies: .venv/built .venv/with-plot
	$(BIN)/python scripts/studies/averaging.py $(STUDIES)
	$(BIN)/python scripts/studies/svm_and_network.py $(STUDIES)

options: .venv/built
	$(BIN)/python scripts/write_options.py >docs/options.md

data: .venv/built .venv/with-test
	$(BIN)/python scripts/write_data.py data

clean:
	rm -rf .venv .venv-checked build dist *.egg-info sgdtool/kernels/*.so sgdtool/kernels/avx*/*.so

.venv/built: pyproject.toml setup.py $(KERNELS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q sgdtool
	touch $@

# An extra's packages, without compiling the kernels again.
.venv/with-%: pyproject.toml | .venv/built
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('$<', 'rb'))['project']['optional-dependencies']['$*'], sep='\n')" >$@.txt
	$(BIN)/pip install -q -r $@.txt
	touch $@
