PYTHON ?= python3
VENV ?= .venv
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.15
UV ?= $(BIN)/uv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt
# pip would do this on one core, and for the libraries' own tests too.
BYTECODE := $(BIN)/python -m compileall -qq -j 0 -x '/tests?/' runner db experiments $(VENV)/lib || true
NEVER_QUICK := bundle pools present play/compiled experiments/test_kernels.py files/test_import_fuzz.py test_installing.py
DEMO := --db build/demo.sqlite --seed 1212

.PHONY: demo test test-quick test-versions test-browser lint links bench soak clean

demo: $(VENV)/.installed
	@mkdir -p build
	@rm -f build/demo.sqlite build/demo.sqlite-*
	$(BIN)/rollbook run craps --rounds 5e8 --name craps $(DEMO)
	$(BIN)/rollbook run boxcars throws=24,25 --rounds 1e7 --name boxcars $(DEMO)
	$(BIN)/rollbook run blackjack --rounds 1e7 --name blackjack $(DEMO)
	$(BIN)/rollbook query blackjack best-hit --db build/demo.sqlite
	$(BIN)/rollbook run d20 --rounds 1e7 --name d20 $(DEMO)
	$(BIN)/rollbook runs --db build/demo.sqlite

test: $(VENV)/.developing links
	$(BIN)/python -m pytest -q -n auto --dist worksteal

# Leaves out the property tests, the pictures, and whatever compiles or starts a process.
test-quick: $(VENV)/.developing
	$(BIN)/python -m pytest -q -n auto --dist worksteal --quick -m 'not hypothesis' \
		$(addprefix --ignore=tests/,$(NEVER_QUICK))

# It drives the chromium on PATH, or $$CHROMIUM.
test-browser: $(VENV)/.developing
	$(BIN)/python -m pytest -q tests/browser

# Without constraints.txt: each dependency at its lower bound, then all at their newest.
# uv finds or fetches the two Pythons. Each may be a version or a path. ONLY picks tests.
test-versions: $(UV)
	$(UV) venv -q --clear --seed --python $(OLDEST_PYTHON) build/lowest
	$(UV) pip install -q --compile-bytecode --python build/lowest --resolution lowest-direct -e ".[dev]"
	$(UV) venv -q --clear --seed --python $(NEWEST_PYTHON) build/newest
	$(UV) pip install -q --compile-bytecode --python build/newest -e ".[dev]"
	failed=0; for each in lowest newest; do \
		build/$$each/bin/python -m pytest -q -n auto --dist worksteal $(ONLY) || failed=1; \
	done; exit $$failed

$(BIN)/uv: | $(BIN)/python
	$(INSTALL) uv

lint: $(VENV)/.developing links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/src && $(abspath $(BIN))/mypy --config-file $(CURDIR)/pyproject.toml --cache-dir ../mypy -p rollbook
	cd build/src && $(abspath $(BIN))/lint-imports $(CURDIR)/pyproject.toml --no-cache --no-logo

# Editors, mypy and import-linter do not read package-dir, so they get links laid out as the wheel is.
links:
	@rm -rf build/src && mkdir -p build/src/rollbook
	@cd build/src/rollbook && ln -s ../../../runner/* ../../../db ../../../experiments .

bench: $(VENV)/.developing
	$(BIN)/python benchmarks/run.py $(ONLY)

soak: $(VENV)/.developing
	$(BIN)/python benchmarks/soak.py $(KILLS)

clean:
	rm -rf build *.egg-info

$(BIN)/python:
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or later is needed: make PYTHON=python3.12')"
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	$(BYTECODE)
	@touch $@

$(VENV)/.developing: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[dev]"
	$(BYTECODE)
	@touch $@ $(VENV)/.installed
