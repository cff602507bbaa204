# .python-version names the preferred interpreter. Any later one works too, without ALS and SVD.
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell python$(VERSION) -c '' 2>/dev/null && echo python$(VERSION) || echo python3)
VENV := .venv
BIN := $(VENV)/bin
check_version = -c 'import sys; sys.exit(sys.version_info < (3, 14))'
# Set if the environment is missing, or its interpreter is gone or too old.
stale := $(shell $(BIN)/python $(check_version) 2>/dev/null || echo yes)

# A variable's text as one shell word. Neither make nor the shell expands what it holds.
quoted = '$(subst ','\'',$(value $(1)))'
option = $(if $(value $(2)),$(1)=$(call quoted,$(2)))
# Only the command line sets these: a DATA in the environment belongs to something else.
DATA :=
METADATA :=
EXTRAS :=
OPTIONS :=
unexport DATA METADATA

comma := ,
extras := $(subst $(comma), ,$(EXTRAS))
# One stamp for each installed extra, so that pip runs only when something is new.
installed = $(addprefix $(VENV)/.installed-,$(or $(strip $(1) $(extras)),base))
# These extras hold a package that lacks a wheel on some platforms, and may need a compiler.
from_source := all bench lightfm
known_extras := base all bench cluster dev docs embeddings lightfm neural test
ifneq ($(filter-out $(known_extras),$(extras)),)
$(error EXTRAS takes any of: $(filter-out base,$(known_extras)))
endif

.NOTPARALLEL:
.PHONY: help install replicate report lab test lint notebooks docs bench accuracy rebuild

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile
	@echo "Each target sets up $(VENV) as needed. EXTRAS=neural,embeddings,lightfm,cluster (or all) adds extras."

report: $(call installed) ## Write reports/index.html; DATA=ml-20m or a path, METADATA=a path, OPTIONS="--scale 10"
	$(BIN)/python -m movierec report $(call option,--data,DATA) $(call option,--metadata,METADATA) $(OPTIONS)

replicate: $(call installed) ## Set the study's figures beside ours on ML-20M; DATA=its path
	$(BIN)/python -m movierec replicate $(call option,--data,DATA)

lab: $(call installed) ## Open your own copies of the notebooks in JupyterLab
	$(BIN)/python -m movierec lab

test: $(call installed,test) ## Run the tests, and check the notebooks' stored outputs
	$(BIN)/python -m pytest --nbval --nbval-current-env

lint: $(call installed,dev) ## Check style, types and the order of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

notebooks: $(call installed) ## Refresh the outputs stored in notebooks/
	$(BIN)/python -m movierec.running.refresh

docs: $(call installed,docs) ## Build the manual and the API reference in site/, and check their links
	$(BIN)/zensical build --strict

bench: $(call installed,bench) ## Time the miner beside its peers
	$(BIN)/python -m benchmarks

accuracy: $(call installed) ## Measure the recommenders' accuracy on MovieLens
	$(BIN)/python -m benchmarks.accuracy

install: $(call installed) ## Only set up the environment

$(VENV)/.created: $(if $(stale),rebuild)
	@$(PYTHON) $(check_version) || { echo "movierec needs Python 3.14 or later. Name one: make PYTHON=/path/to/python ..." >&2; exit 1; }
	$(PYTHON) -m venv --clear $(VENV)
	@touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt $(VENV)/.created
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt \
		$(if $(filter $(from_source),$*),--prefer-binary,--only-binary=:all:) \
		--editable '.$(if $(filter-out base,$*),[$*])'
	@touch $@ $(VENV)/.installed-base
