PYTHON ?= python3
DOCKER ?= docker
# The slow tests mostly wait, so this may exceed the number of cores.
WORKERS ?= 4
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
IMAGE ?= localhost/fairlead:$(VERSION)

BIN := .venv/bin
HELM = "$$($(BIN)/python -c 'from scheduler.sandbox.binaries import binary; print(binary("helm"))')"

.PHONY: help demo test bench lint manifests image

help:
	@echo 'make demo       three teams compete for a small cluster on a local control plane'
	@echo 'make test       run the tests in $(WORKERS) processes; WORKERS=0 runs them one by one'
	@echo 'make bench      compare Fairlead with kube-scheduler'
	@echo 'make lint       check style, types and import layers'
	@echo 'make manifests  render manifests/ from the chart'
	@echo 'make image      build the container image $(IMAGE); IMAGE=... renames it'
	@echo 'ARGS=... passes options to demo, test, bench and image.'

demo: .venv/installed-sandbox
	$(BIN)/fairlead demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest -n $(WORKERS) $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rendered before the file is opened, so that a broken chart leaves the manifest as it was.
manifests: .venv/installed-sandbox
	rendered=$$($(HELM) template fairlead helm/fairlead --namespace fairlead) && \
	printf '%s\n' '# Rendered from helm/fairlead by `make manifests`. Do not edit.' "$$rendered" \
		> manifests/fairlead.yaml

image:
	$(DOCKER) build --tag $(IMAGE) $(ARGS) .

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Fairlead needs Python 3.11 or later. Name one: make PYTHON=python3.12'; exit 1; }
	$(PYTHON) -m venv .venv

# One stamp for each extra, so that the demo does not wait for the development tools.
.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo 'Installing Fairlead with the extra "$*" into .venv'
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--constraint constraints.txt --editable '.[$*]'
	@touch $@
