PYTHON ?= python3
DOWNLOAD ?= yes
BIN := $(CURDIR)/.venv/bin
READY := .venv/.ready
FETCH := $(BIN)/python -c "from owa_lib import datasets as d; [d.fetch(n) for n in d.UCI_NAMES]"

# Notebook kernels start whichever `python` comes first.
export PATH := $(BIN):$(PATH)

.PHONY: book test lab lint data try-data results verify site bench lock help

book: try-data ## Build the book into _build/html
	rm -rf _build
	$(BIN)/jupyter-book build . --warningiserror --keep-going --quiet
	@echo "Open file://$(CURDIR)/_build/html/index.html"

test: $(READY) ## Run the unit tests, the docstrings' examples and every chapter
	OWA_RESULTS=$${OWA_RESULTS:-check} $(BIN)/pytest

lab: try-data ## Open the chapters as notebooks in JupyterLab
	TQDM_DISABLE= $(BIN)/jupyter lab book

lint: $(READY) ## Run ruff on the code, the tests and the chapters, and mypy on the library
	$(BIN)/ruff check .
	$(BIN)/ruff format --check owa_lib tests book/conftest.py
	rm -rf _build/lint
	for page in $$(grep -rl --include='*.md' '^kernelspec:' book); do \
		mkdir -p _build/lint/$$(dirname $$page) && cp $$page _build/lint/$$page; done
	$(BIN)/jupytext --quiet --to ipynb $$(find _build/lint -name '*.md')
	$(BIN)/ruff check --line-length 88 $$(find _build/lint -name '*.ipynb')
	$(BIN)/mypy

data: $(READY) ## Download the six UCI data sets
	$(FETCH)

try-data: $(READY)
ifneq ($(DOWNLOAD),no)
	@$(FETCH) 2>/dev/null || echo "No UCI files: their chapters will show the recorded results."
endif

results: $(READY) ## Rerun the recorded experiments into book/results (PAGES=... for some)
	OWA_RESULTS=write $(BIN)/pytest --nbval-cell-timeout=7200 \
		$(or $(PAGES),$$(grep -rl --include='*.md' ' nb\.recorded' book))

verify: ## Rerun the built notebooks, and fail if a printed result differs (after make book)
	$(BIN)/pytest -o addopts= --nbval --nbval-current-env _build/jupyter_execute

site: ## Check the built pages in Chromium (after make book)
	$(BIN)/pytest -o addopts= tests/site

bench: $(READY) ## Time the library beside its peers, into book/results (PARTS="peers scale width")
	$(BIN)/python -m tests.benchmarks $(PARTS)

lock: $(READY) ## Pin the dependencies of pyproject.toml in requirements.txt
	$(BIN)/pip install --quiet uv
	echo "-e ." | $(BIN)/uv pip compile - --group book --quiet --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.txt

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' Makefile

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	@# Matplotlib's first import writes to stderr, which would fail a chapter.
	$(BIN)/python -c "import matplotlib.pyplot"
	mkdir -p .venv/share/jupyter/lab/settings
	cp book/lab-settings.json .venv/share/jupyter/lab/settings/overrides.json
	touch $@
