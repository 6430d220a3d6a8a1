# Sets up .venv. It needs only Python 3 with pip; uv is installed beside it.
UV := .uv/bin/uv
BIN := .venv/bin
PINS := --overrides overrides.txt --constraints constraints.txt

.PHONY: demo setup test lint bench

demo: setup
	$(BIN)/neurograph run

setup: .venv/.installed

test: setup
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 --dist worksteal --durations 12

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup
	$(UV) pip install --quiet --python .venv $(PINS) --editable ".[bench]"
	$(BIN)/python benchmarks/whole_job.py
	$(BIN)/python benchmarks/strongest.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/verifying.py
	$(BIN)/python benchmarks/speed.py

$(UV):
	python3 -m pip install --quiet --target .uv "uv>=0.14"

.venv/.installed: .python-version pyproject.toml overrides.txt constraints.txt | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV) pip install --compile-bytecode --python .venv $(PINS) --editable ".[dev]"
	touch $@
