# Each target sets up what it needs in .venv. `make PYTHON=/path/to/python` picks the interpreter
# for a new one. Paths stay relative, because make cannot quote a checkout path with spaces.

# Each process of a test would otherwise compile what it imports anew.
unexport PYTHONDONTWRITEBYTECODE

SET_UP := sh scripts/with-python.sh scripts/set_up.py

.PHONY: help demo test test-unit test-cluster test-clients check-wheel bench bench-facts bench-lint examples lint lock schema

help:
	@echo "make demo          Show lorebus at work, in a throwaway home and repository"
	@echo "make test          Run the tests"
	@echo "make test-unit     Run the tests that need no server or model, less the stress tests"
	@echo "make test-cluster  Kill and pause the servers of a cluster under load (90 s)"
	@echo "make test-clients  Run the real coding agents against a scripted model (Linux, 2 GB)"
	@echo "make check-wheel   Build the wheel, then install and use it outside the checkout"
	@echo "make bench         Time lorebus beside other memory servers (Linux, npm)"
	@echo "make bench-facts   Measure whether served facts are still true after real releases (npm)"
	@echo "make bench-lint    Measure lorebus lint on real instruction files (clones from GitHub)"
	@echo "make examples      Install the JavaScript examples' packages, which some tests need"
	@echo "make lint          Check style, types and the direction of imports"
	@echo "make lock          Bring requirements.lock in line with pyproject.toml"
	@echo "make schema        Bring docs/events.schema.json in line with the events"

demo:
	@$(SET_UP) runtime
	.venv/bin/lorebus demo

test:
	@$(SET_UP) dev
	.venv/bin/pytest -n auto --dist worksteal -rfEs

test-unit:
	@$(SET_UP) dev
	.venv/bin/pytest -n auto -m "not (server or model or stress)" --hypothesis-profile quick $(ARGS)

# LOREBUS_NATS_SERVER picks the server: make test-cluster LOREBUS_NATS_SERVER=/path/to/nats-server
test-cluster:
	@$(SET_UP) dev
	LOREBUS_TEST_CLUSTER=1 .venv/bin/pytest tests/e2e/cluster -rA -n 2 $(ARGS)

# ARGS goes to pytest: make test-clients ARGS="-k codex"
test-clients:
	@$(SET_UP) dev
	.venv/bin/python scripts/client_tests.py $(ARGS)

check-wheel:
	@$(SET_UP) uv
	.venv/bin/python scripts/check_wheel.py

# ARGS goes to the benchmark: make bench ARGS="--peers mem0"
bench:
	@$(SET_UP) dev
	.venv/bin/python -m benchmarks.peers $(ARGS)

# ARGS goes to the benchmark: make bench-facts ARGS="dev --misses"
bench-facts:
	@$(SET_UP) runtime
	@$(SET_UP) uv
	.venv/bin/python -m benchmarks.facts $(ARGS)

# ARGS goes to the benchmark: make bench-lint ARGS="dev --misses"
bench-lint:
	@$(SET_UP) runtime
	.venv/bin/python -m benchmarks.lint $(ARGS)

examples:
	cd examples/javascript && npm ci --ignore-scripts --no-audit --no-fund

lint:
	@$(SET_UP) dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

lock:
	@$(SET_UP) uv
	.venv/bin/uv pip compile pyproject.toml --universal --extra dev --python-version 3.11 \
		--no-header --quiet --output-file requirements.lock

schema:
	@$(SET_UP) runtime
	.venv/bin/python scripts/event_schema.py
