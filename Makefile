# Needs make and any Python with pip. uv finds or downloads the interpreter that .python-version names.
UV := $(or $(shell command -v uv),$(CURDIR)/.uv/bin/uv)
BIN := .venv/bin
INSTALL := "$(UV)" pip install --quiet --compile-bytecode
EXTRAS := chemistry,dask,dev,galpy,hdf5,query
PACKAGING := pyproject.toml settings.ini setup.py requirements.lock
IN_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"

.PHONY: help demo install test exported lint wheel notebooks pytest datasets bench validate disc chemistry tables \
	docs lab lock uv

help:  ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

demo: .venv/.base  ## Install the base package and date some stars
	$(BIN)/zoomies demo

install: .venv/.extras  ## Install every extra but Agama, which needs a compiler

test: exported lint wheel notebooks pytest  ## Run the five checks below

exported: install  ## Check that zoomies/ is what the notebooks export
	@copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && cp -R nbs zoomies pyproject.toml "$$copy" && \
	find "$$copy/zoomies" -name '*.py' ! -name __init__.py -delete && \
	(cd "$$copy" && "$(CURDIR)/$(BIN)/nbdev-export") && \
	diff -ru -x __pycache__ zoomies "$$copy/zoomies" || \
	{ echo "zoomies/ differs from nbs/api. Run $(BIN)/nbdev-export, and delete modules that have no notebook."; exit 1; }

lint: install  ## Run ruff and mypy
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

wheel: install  ## Build a wheel from the sdist, and date stars with it in a clean environment
	@folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && "$(UV)" build --quiet --out-dir "$$folder" && \
	"$(UV)" venv --quiet "$$folder/venv" && cd "$$folder" && \
	"$(UV)" pip install --quiet --python venv --constraint "$(CURDIR)/requirements.lock" *.whl && venv/bin/zoomies demo

# JAX's settings would leak between notebooks that shared a process.
NOTEBOOKS := $(sort $(shell find nbs -name '*.ipynb' ! -path '*/.*'))
SKIPPED := $(if $(ZOOMIES_DATA),,$(shell grep -l datasets.load nbs/tutorials/*.ipynb nbs/validation/*.ipynb))
notebooks: install  ## Run each notebook in its own process
	@for notebook in $(SKIPPED); do echo "Skipped, as ZOOMIES_DATA names no folder of catalogues: $$notebook"; done
	@echo $(filter-out $(SKIPPED),$(NOTEBOOKS)) | $(IN_VENV) MPLBACKEND=Agg xargs -P 2 -n 1 $(BIN)/nbdev-test --timing

pytest: install  ## Run tests/
	MPLBACKEND=Agg $(BIN)/pytest

datasets: .venv/.base  ## Download the published catalogues to .data, a folder for ZOOMIES_DATA
	mkdir -p .data
	ZOOMIES_DATA= $(BIN)/python -c "import shutil; from zoomies import datasets; \
	[shutil.copyfile(datasets.path(name), f'.data/{name}') for name in datasets.sources()]"

bench validate: export ZOOMIES_PEER := $(CURDIR)/.peer/bin/python
bench: install .peer/.installed  ## Run benchmarks/
	@for script in $$(grep -l __main__ benchmarks/[!_]*.py); do \
		echo "== $$script" && $(IN_VENV) $(BIN)/python $$script || exit 1; \
	done

validate: install .peer/.installed  ## Refit the disc calibration and measure every model: an hour
	$(BIN)/python validation/disc.py
	$(BIN)/python validation/disc.py refit
	for name in spline footprints population chemistry; do $(BIN)/python validation/$$name.py || exit 1; done

disc: install  ## Refit the shipped disc calibration
	$(BIN)/python validation/disc.py refit

chemistry: install  ## Refit the shipped chemical model
	$(BIN)/python validation/chemistry.py refit

tables: .venv/.base  ## Rebuild the Milky Way's tables of focal lengths and densities
	$(BIN)/python -c "import numpy; from zoomies.actions import focal; \
	numpy.save(str(focal.MILKY_WAY_TABLE), focal.tabulate_focal_lengths(focal.MILKY_WAY))"
	$(BIN)/python -c "import numpy; from zoomies.model import volume as v; \
	numpy.savez(str(v.MILKY_WAY_DENSITIES), **v.tabulate_densities(v.MILKY_WAY)._asdict())"

# Without Quarto, nbdev would try to download it.
docs: install  ## Build README.md and the site in _docs
	@command -v quarto >/dev/null || { echo "The docs need Quarto: https://quarto.org/docs/get-started"; exit 1; }
	$(IN_VENV) nbdev-readme
	sed -E 's#\]\(([a-z]+/[a-z0-9_]+\.ipynb)#](nbs/\1#g' README.md > README.tmp && mv README.tmp README.md
	$(IN_VENV) nbdev-docs

lab: install  ## Open the notebooks in JupyterLab
	$(INSTALL) --python .venv --constraint requirements.lock jupyterlab ipywidgets
	$(IN_VENV) jupyter lab nbs

lock: | uv  ## Pin the latest releases in requirements.lock
	"$(UV)" pip compile pyproject.toml --quiet --upgrade --universal --no-annotate --extra $(EXTRAS) \
		--custom-compile-command "make lock" --output-file requirements.lock

# pip runs outside the checkout, where pyenv does not insist on .python-version.
uv:
	@test -x "$(UV)" || (cd / && python3 -m pip install --quiet --target "$(CURDIR)/.uv" uv)

.venv/pyvenv.cfg .peer/pyvenv.cfg: | uv
	"$(UV)" venv --quiet $(@D)

.venv/.base: $(PACKAGING) | .venv/pyvenv.cfg
	$(INSTALL) --python .venv --constraint requirements.lock --editable .
	$(BIN)/python -m compileall -q zoomies
	touch $@

.venv/.extras: $(PACKAGING) | .venv/pyvenv.cfg
	$(INSTALL) --python .venv --requirement requirements.lock --editable ".[$(EXTRAS)]"
	$(BIN)/python -m compileall -q zoomies
	touch $@ .venv/.base

# PyPI's package of the same name, which the benchmarks compare with. Inside the checkout it would be ours.
.peer/.installed: | .peer/pyvenv.cfg
	cd / && $(INSTALL) --python "$(CURDIR)/.peer" zoomies==1.0.0 "setuptools<81" "numpy<2.4" "arviz<1"
	touch $@
