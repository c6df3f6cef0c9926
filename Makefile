# Every target sets up what it needs in .venv.
PYTHON ?= python3.14
BIN := .venv/bin
NATIVE := $(shell find custom_ops -type f ! -name '*.pyc')
CXX_FILES := $(shell find custom_ops tests benchmarks -name '*.h' -o -name '*.cc' -o -name '*.cu*')
# The ops build against the TensorFlow in .venv, so that only changed files compile again.
INSTALL := PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pip install -q --no-build-isolation \
	-Cbuild-dir=build/package -e

.PHONY: demo test xla-test browser-test wheel-test lint format benchmarks gpu-test

demo: .venv/.package
	$(BIN)/pcgen demo

test: .venv/.test
	$(BIN)/python -m pytest -n 2 --dist loadfile

# Each model's steps under JAX, in a Python that has no TensorFlow.
xla-test: build/programs .venv/jax/.ready
	PCGEN_KERNELS=build/kernels .venv/jax/bin/python -m pytest tests/xla

build/programs: .venv/.test $(shell find pcgen_tf tests/xla -name '*.py')
	rm -rf $@ $@.draft
	$(BIN)/python -m tests.xla.writing $@.draft
	$(BIN)/python -c 'from tests.kernels.c_interface import build_folder; build_folder()'
	mv $@.draft $@

# It needs npm, and chromium or google-chrome.
browser-test: .venv/.browser
	npm install --prefix examples/viewer --no-audit --no-fund --ignore-scripts
	$(BIN)/python -m pytest tests/browser

# The wheel is built from the source archive, so this checks both.
wheel-test: .venv/.tools
	rm -rf dist
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m build --no-isolation
	PYTHON=$(PYTHON) tests/check_install.sh dist/*.whl

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: .venv/.lint
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

# SHAPES is an HDF5 file of real shapes and MESHES a folder of OFF files; docs/benchmarks.md says more.
benchmarks: export TF_ENABLE_ONEDNN_OPTS = 1
benchmarks: export PCU_PYTHON = .venv/pcu/bin/python
benchmarks: .venv/.benchmarks .venv/pcu/.ready
	$(BIN)/python -m benchmarks.cpu $(SHAPES)
	$(BIN)/python -m benchmarks.evaluation $(SHAPES)
	$(BIN)/python -m benchmarks.networks $(SHAPES)
	$(BIN)/python -m benchmarks.data $(SHAPES) $(MESHES)
	$(BIN)/python -m benchmarks.interfaces

# GPU_PYTHON needs no TensorFlow, and a machine without it can be given copies of the programs.
GPU_PYTHON ?= python3
gpu-test: build/programs $(if $(SHAPES),build/full_programs)
	PYTHON=$(GPU_PYTHON) bash tests/kernels/on_gpu.sh $(SHAPES)

build/full_programs: build/programs
	$(BIN)/python -m benchmarks.gpu_programs $(firstword $(SHAPES)) $@.draft
	rm -rf $@
	mv $@.draft $@

.venv/.tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' > .venv/build-requirements.txt
	$(BIN)/pip install -q 'pip>=23.1' build cmake ninja -r .venv/build-requirements.txt
	touch $@

.venv/jax/.ready: .venv/.tools
	$(PYTHON) -m venv .venv/jax
	.venv/jax/bin/pip install -q 'jax>=0.10' h5py hypothesis pytest
	touch $@

# point-cloud-utils has no build for later versions.
PCU_BASE_PYTHON ?= python3.13
.venv/pcu/.ready: .venv/.tools
	$(PCU_BASE_PYTHON) -m venv .venv/pcu
	.venv/pcu/bin/pip install -q point-cloud-utils
	touch $@

.venv/.package: .venv/.tools $(NATIVE)
	$(INSTALL) .
	touch $@

# pyproject.toml says why it comes without its dependencies.
.venv/.graphics: .venv/.tools
	$(BIN)/pip install -q --no-deps tensorflow-graphics
	touch $@

.venv/.test .venv/.benchmarks: .venv/.graphics
.venv/.test .venv/.browser .venv/.lint .venv/.benchmarks: .venv/.%: .venv/.package
	$(INSTALL) '.[$*]'
	touch $@
