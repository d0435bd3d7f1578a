PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --disable-pip-version-check
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
# From Python 3.13 on, dm_control must be installed without its dependency labmaze.
DM_CONTROL := --no-deps dm-control==1.0.54

.PHONY: setup run lint quick test test-all test-oldest test-windows bench-setup

setup: .venv/installed-dev

# About a minute of training, a score, and a video where OpenGL is installed.
run: setup
	$(BIN)/python train.py --algo sac --env dmc-cheetah-run -n 200000
	$(BIN)/python enjoy.py --algo sac --env dmc-cheetah-run --video cheetah.mp4 || [ $$? = 2 ]

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --platform linux
	$(BIN)/lint-imports

quick: lint
	$(BIN)/python $(PYTEST) --quick

test: lint .venv/installed-test
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin sb3_mujoco & darwin=$$!; \
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 sb3_mujoco && wait $$darwin
	$(BIN)/python $(PYTEST)

test-all: export PYTEST_ADDOPTS = --thorough
test-all: test

# The quick tests with the lowest version of each dependency, in an environment of their own.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) .ci/oldest.py > .venv-oldest/constraints.txt
	.venv-oldest/bin/python $(PIP) -c .venv-oldest/constraints.txt --editable . pytest pytest-xdist
	.venv-oldest/bin/python $(PYTEST) --quick

# Windows Python under Wine. It needs about 3 GB, micromamba, and
# Debian's wine, wine64, binutils-mingw-w64-x86-64, xvfb and libgl1-mesa-dri.
test-windows:
	xvfb-run --auto-servernum .ci/wine tests/test_every_system.py

bench-setup: .venv/installed-test .venv/installed-bench

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# One marker file for each extra of pyproject.toml that is installed.
.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python $(PIP) --constraint constraints.txt --editable '.[$*]'
	$(BIN)/python $(PIP) --quiet $(DM_CONTROL)
	touch $@
