# make            set up, generate, build, and run an example
# make test       every check and test
# make test-sanitize  the kernel tests under ASan and UBSan
# make bench      speed beside the peers; ONLY=add picks one benchmark
# make format     rewrite the sources as the checks want them
#
# PYTHON=/path/to/python uses that environment, and the torch that it has, in place of
# a new .venv.

TORCH := torch==2.13.0

ifndef PYTHON
PYTHON := $(CURDIR)/.venv/bin/python
VENV := .venv/pyvenv.cfg
BUILD := build/venv
else
BUILD := build/$(shell "$(PYTHON)" -c 'import sys, zlib; print(zlib.crc32(sys.prefix.encode()))')
endif

PY := "$(PYTHON)"
PIP := $(PY) -m pip install --quiet
OPSMITH := $(PY) -m opsmith
# The environment's own cmake, ninja and checkers come first.
TOOLS = PATH="$$($(PY) -c 'import sysconfig; print(sysconfig.get_path("scripts"))'):$$PATH"
PYTHON_SOURCES := bench codegen/opsmith examples python/qops templates tests
CPP_SOURCES = $(shell find csrc templates tests -name '*.h' -o -name '*.cpp')

.PHONY: all setup generate build check test test-sanitize bench format clean
.NOTPARALLEL:

all: generate build
	$(PY) examples/add.py

.venv/pyvenv.cfg:
	python3 -m venv .venv

setup: $(BUILD)/setup.stamp

$(BUILD)/setup.stamp: $(VENV) Makefile requirements.txt pyproject.toml
	$(if $(VENV),,$(PY) -c 'import torch' 2>/dev/null || )$(PIP) $(TORCH)
	$(PIP) -r requirements.txt
	$(PIP) --no-build-isolation --editable .
	@mkdir -p $(BUILD) && touch $@

generate: setup
	$(OPSMITH) generate

build: setup
	$(TOOLS) $(PIP) --no-build-isolation --no-deps ./python \
		--config-settings=build-dir="$(CURDIR)/$(BUILD)/qops"

# Neither this nor `test` generates: stale output is a failure, not something to mend.
check: setup
	$(OPSMITH) generate --check
	$(OPSMITH) compat --against tests/compat/released.yaml
	$(PY) -m black --check --quiet --diff $(PYTHON_SOURCES) generated
	$(PY) -m ruff check --quiet $(PYTHON_SOURCES)
	@$(TOOLS) clang-format --dry-run --Werror $(CPP_SOURCES)
	$(TOOLS) lint-imports --no-logo

test: check build
	$(PY) -m mypy codegen/opsmith bench examples
	$(PY) -m mypy --package qops
	$(TOOLS) $(PY) -m pytest $(PYTEST)

test-sanitize: build
	$(TOOLS) cmake --build $(BUILD)/qops --target sanitized
	$(PY) tests/sanitize.py $(BUILD)/qops $(PYTEST)

bench: generate build
	$(PIP) -r requirements-bench.txt
	@# Only its weights are read, and a requirements file cannot say --no-deps.
	$(PIP) --no-deps resemblyzer==0.1.4
	$(TOOLS) $(PY) -m bench $(ONLY)

format: setup
	$(PY) -m ruff check --quiet --select I --fix $(PYTHON_SOURCES)
	$(PY) -m black --quiet $(PYTHON_SOURCES)
	@$(TOOLS) clang-format -i $(CPP_SOURCES)

clean:
	rm -rf build
