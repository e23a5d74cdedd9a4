PYTHON ?= python3
# Six releases around transformers 5.0.0, which made BertTokenizer the fast tokenizer.
RELEASES ?= transformers>=4.57.5,<=5.3.0
BENCH ?= time_decode.*list

BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.PHONY: track install test lint kaldi

track: install
	$(BIN)/mlperf-track walk --releases '$(RELEASES)' --bench '$(BENCH)'

install: .venv/tracker.stamp

test: .venv/tests.stamp
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/tests.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kaldi:
	$(PYTHON) benchmarks/kaldi/install.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/tracker.stamp: pyproject.toml | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	touch $@

.venv/tests.stamp: pyproject.toml benchmarks/requirements.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]' --requirements benchmarks/requirements.txt
	touch $@
