PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --disable-pip-version-check --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: setup run lint quick test bench-setup

setup: .venv/installed-dev

# About two minutes of training, a score, and a video where OpenGL is installed.
run: setup
	$(BIN)/python train.py --algo sac --env dmc-cheetah-run -n 200000
	$(BIN)/python enjoy.py --algo sac --env dmc-cheetah-run --video cheetah.mp4 || [ $$? = 2 ]

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: lint
	$(PYTEST) --quick

test: lint .venv/installed-test
	$(PYTEST)

bench-setup: .venv/installed-test .venv/installed-bench

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# One marker file for each extra of pyproject.toml that is installed.
.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@
