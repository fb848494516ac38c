PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV ?= .venv
BIN = $(VENV)/bin
READY = $(VENV)/.ready

.PHONY: demo lint test test-quick test-slow bench notebooks

demo: $(READY)  ## 04_hybrid on the toy
	@$(BIN)/papermill notebooks/04_hybrid.ipynb outputs/demo.ipynb -p lam 0.5 \
		--no-progress-bar --log-level WARNING --stdout-file -
	@echo "The curves and the gallery are in outputs/demo.ipynb"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint  ## needs no GPU, Java or data
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadfile

test-quick: $(READY)  ## leaves out notebooks and whole runs, and downloads nothing
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not (slow or notebook or whole)" --numprocesses 2

test-slow: $(READY)  ## needs Java 11, Maven, Chromium and, in RICHCAP_TEST_DATA, real data
	$(BIN)/pytest -m slow

bench: $(READY)  ## ONLY=training runs one; SAVE=1 updates outputs/reference/benchmarks.csv
	$(BIN)/python benchmarks/run.py $(ONLY) $(if $(SAVE),--save)

notebooks: $(READY)  ## refresh the committed outputs, on the toy
	$(BIN)/python notebooks/refresh.py $(ONLY)

$(READY): pyproject.toml versions.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint versions.txt --editable ".[dev]"
	touch $@
