PYTHON ?= python3
VENV ?= .venv
CORPORA ?= ../shared/corpora
BIN = $(VENV)/bin

.PHONY: demo test lint bench default-model

demo: $(VENV)/.installed
	$(BIN)/python -m voice_disorder.demo demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadscope

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: $(VENV)/.installed
	$(BIN)/python recipes/benchmarks/speed.py $(CORPORA)/svd
	$(BIN)/python recipes/benchmarks/scale.py --train 'only_folds=[0]' 'sentence.layers=[0,1,2]'
	$(BIN)/python recipes/benchmarks/recognition.py $(ALL_CORPORA) --every 3

ALL_CORPORA = $(CORPORA)/svd $(CORPORA)/pvqd $(CORPORA)/voiced

default-model: $(VENV)/.installed
	$(BIN)/voice-disorder train --data $(ALL_CORPORA) --output runs/default
	$(BIN)/voice-disorder evaluate $(ALL_CORPORA) --model runs/default --output runs/robustness --robustness
	$(BIN)/python recipes/release/ship_default.py runs/default runs/robustness

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -e ".[app,xtts,dev]"
	touch $@ $(VENV)/.installed
