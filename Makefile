PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/installed
OLD_BOTO3 := .tools/old-boto3
BENCH ?= scaling morning mixed hibernation scaler_workers scaler_cost scaler_tick savings \
	reminder_load reminder_faults reminder_large_group reminder_cost reminder_history reminder_replay \
	doctor cold_start
SOAK ?= reminder scaler
MINUTES ?= 10
SEED ?= 0
TOOLS := tool-terraform tool-tflint tool-chromium

.PHONY: help demo check test test-unit test-aws test-old-boto3 test-plan test-e2e test-all \
	beside-e2e all-thorough all-upgrade lint lint-python format pictures bench soak clean tools $(TOOLS)

help: ## List these targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-15s %s\n", $$1, $$2 }' Makefile

demo: tool-terraform ## Apply both modules to a local AWS and watch them work
	@$(BIN)/python -m dev.demo

check: lint-python ## Python's linters, the unit tests, and the simulated AWS on one engine
	$(BIN)/pytest -q --numprocesses=auto --dist=worksteal tests/unit tests/aws -k "not step_functions and not test_in_browser"

# The end-to-end tests take longest and often wait, so the rest run in the time that they leave.
test: tools ## Everything that CI runs
	@$(MAKE) --no-print-directory --keep-going --jobs=3 test-e2e beside-e2e

beside-e2e:
	@nice $(MAKE) --no-print-directory test-plan test-aws test-old-boto3 lint test-unit

test-unit: $(VENV) ## The pure decisions and the command's offline parts
	$(BIN)/pytest -q tests/unit

test-aws: tool-chromium ## The deployed handlers, on a simulated AWS and on moto
	$(BIN)/pytest -q tests/aws

test-old-boto3: $(OLD_BOTO3) ## The same, on the older boto3 that Lambda ships
	PYTHONPATH=$(OLD_BOTO3) $(BIN)/pytest -q tests/aws/reminder tests/aws/scaler --ignore-glob="*/test_promises.py"

test-plan: tool-terraform ## What a plan accepts and refuses, the modules' own tests, the examples and the docs
	$(BIN)/pytest -q tests/plan

test-e2e: tool-terraform tool-chromium ## Apply, behaviour, an empty second plan and destroy, on MiniStack
	$(BIN)/pytest -q -p terraform tests/e2e $(E2E)

# `test` comes last: part of it runs under nice, where Terraform would time out beside the others.
test-all: tools ## Also upgrades, Terraform as well as OpenTofu, and the oldest versions allowed
	@ALARMLOOP_TERRAFORM=oldest/tofu $(MAKE) --no-print-directory tool-terraform
	@$(MAKE) --no-print-directory --keep-going --jobs=4 all-thorough all-upgrade all-oldest-tofu all-oldest-terraform
	@$(MAKE) --no-print-directory test

all-thorough:
	ALARMLOOP_TERRAFORM=current/terraform $(MAKE) -j1 -k test-e2e test-plan E2E="--thorough -k 'not test_5'"

all-upgrade:
	$(MAKE) test-e2e E2E="--thorough -k test_5"

all-oldest-%:
	ALARMLOOP_TERRAFORM=oldest/$* $(MAKE) -j1 -k test-e2e test-plan

lint: lint-python tool-terraform tool-tflint ## ruff, mypy, import rules, stale tables, fmt, tflint and Checkov
	$(BIN)/python -m dev.lint_terraform

lint-python: $(VENV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m dev.reference --check

format: tool-terraform ## Format the code, and write the modules' input and output tables
	$(BIN)/ruff format
	$(BIN)/python -m dev.lint_terraform --fix
	$(BIN)/python -m dev.reference

pictures: tool-chromium ## Draw the pictures in docs/images again
	$(BIN)/python -m dev.pictures

bench: $(VENV) ## The figures in docs/benchmarks.md; BENCH=scaling runs one
	@for name in $(BENCH); do $(BIN)/python -m dev.bench.$$name || exit; done

soak: $(VENV) ## Judge the promises on generated worlds: MINUTES=10 for each half, from SEED=0
	@status=0; for half in $(SOAK); do \
		$(BIN)/python -m dev.soak.$$half --minutes $(MINUTES) --first-seed $(SEED) || status=1; \
	done; exit $$status

clean: ## Remove .venv and .tools. System packages stay
	rm -rf .venv .tools

tools: $(TOOLS) ## Install what the tests need, system packages included: see CONTRIBUTING.md
	@$(BIN)/python -c 'from dev import tools; tools.isolated("ministack")'

$(TOOLS): tool-%: $(VENV)
	@$(BIN)/python -m dev.tools $*

$(VENV): pyproject.toml dev/requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=/path/to/python")'
	@echo "Installing Python packages into .venv (about a minute, once)"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet -r dev/requirements/dev.txt --editable . > .venv/pip.log 2>&1 || { cat .venv/pip.log; exit 1; }
	@touch $@

$(OLD_BOTO3): dev/requirements/lambda.txt | $(VENV)
	@rm -rf $@
	@$(BIN)/pip install --quiet --no-deps --target $@ -r $<
