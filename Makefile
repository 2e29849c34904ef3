PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The recordings that `bench`, `default-model` and `tables` read; docs/results.md gives the folder's layout.
DATA ?= data
CLINICS = $(addprefix $(DATA)/corpora/,svd pvqd voiced)
EVERYDAY = $(addprefix $(DATA)/everyday/,coswara librispeech speechocean children commands arabic telephone)
TABLES = table2 table3 table4 table5 table-groups
LOOPBACK = $(if $(filter Darwin,$(shell uname)),lo0,lo)
ON_TWO_CPUS = ACCELERATE_USE_CPU=true GLOO_SOCKET_IFNAME=$(LOOPBACK) \
	$(BIN)/accelerate launch --config_file recipes/accelerate/two-cpus.yaml -m voice_disorder

.PHONY: demo dev test lint bench default-model tables $(TABLES)

demo: $(VENV)/.installed
	$(BIN)/python -m voice_disorder.demo demo

dev: $(VENV)/.installed-dev

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadscope

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: $(VENV)/.installed-dev
	$(BIN)/python recipes/benchmarks/speed.py $(DATA)/corpora/svd
	$(BIN)/python recipes/benchmarks/service.py $(DATA)/corpora/svd
	$(BIN)/python recipes/benchmarks/measures.py $(DATA)/originals/pvqd/*/*.wav
	$(BIN)/python recipes/benchmarks/scale.py --train 'only_folds=[0]' --clinic $(DATA)/corpora/pvqd

default-model: $(VENV)/.installed-dev
	$(ON_TWO_CPUS) train default-model --data $(CLINICS) $(DATA)/corpora/pvqd-again $(EVERYDAY) \
		--output runs/default raters=$(DATA)/corpora/pvqd-raters.csv \
		rooms=$(DATA)/rooms/responses noise=$(DATA)/rooms/noise
	$(BIN)/python recipes/release/visit_noise.py runs/default $(DATA)/corpora/pvqd \
		$(DATA)/corpora/pvqd-again $(DATA)/rooms/responses $(DATA)/rooms/noise
	$(BIN)/python recipes/release/ship_default.py runs/default

$(TABLES): $(VENV)/.installed
	$(BIN)/voice-disorder compare cpu/$@ --data $(DATA)/corpora/svd --output runs/$@

tables: $(TABLES)
	$(ON_TWO_CPUS) compare candidates --data $(DATA)/corpora/svd --output runs/candidates

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -e ".[app,onnx,serve,xtts,dev]"
	touch $@ $(VENV)/.installed
