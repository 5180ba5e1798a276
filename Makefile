# Every target sets up what it needs, from the Python in .python-version.

PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin
PIP_INSTALL = -m pip install --quiet --disable-pip-version-check --prefer-binary --constraint constraints.txt
# Their newest releases have no wheels for some Macs, which get the newest that has.
CAPPED = llvmlite|numba|numpy|onnxruntime|opencv-python-headless
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$(PATH)

.PHONY: help install demo kernels test lint lint-web stubs check-protos training check-training node-example peers constraints clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-15s %s\n", $$1, $$2}' Makefile

install: .venv/installed ## Install Keepsight in .venv

demo: install ## Track a drawn scene through the service and write a video
	$(BIN)/keepsight demo

kernels: install ## Compile the trackers' kernels, or find them in the cache
	$(BIN)/python -c 'from keepsight_trackers import warm_up; warm_up()'

test: .venv/installed-dev kernels ## Run the tests on every core; PYTEST_ARGS adds options
	$(BIN)/pytest --numprocesses auto --dist worksteal $(PYTEST_ARGS)

lint: .venv/installed-dev ## Check style and types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --explicit-package-bases benchmarks

lint-web: ## Check the viewer's JavaScript and CSS (needs biome)
	biome ci --error-on-warnings

stubs: .venv/installed-dev ## Regenerate the gRPC stubs from the .proto file
	$(BIN)/python protos/generate.py

check-protos: .venv/installed-dev ## Lint the .proto file (needs buf) and check that the stubs are current
	buf lint
	$(BIN)/python protos/generate.py --check

training: .venv/installed-training ## Add PyTorch and the rest that training the network needs

check-training: .venv/installed-dev training ## Check the types of the training code
	$(BIN)/mypy --package training

node-example: ## Install what the client in examples/node needs (needs npm)
	cd examples/node && npm ci --silent --ignore-scripts --no-audit --no-fund

peers: .venv-peers/installed .venv-mot/installed ## Install .venv-peers and .venv-mot, where the benchmarks run other trackers

constraints: ## Pin the newest versions of all dependencies
	$(call new_environment,.venv-pins)
	.venv-pins/bin/python -m pip install --quiet --editable '.[dev,training]'
	.venv-pins/bin/python -m pip freeze --exclude-editable | sed -E 's/^($(CAPPED))==/\1<=/; s/[+]cpu$$//; /^(cuda-|nvidia-|triton)/d' > constraints.txt
	rm -r .venv-pins

clean: ## Delete the environments and the tools' caches
	rm -rf .venv .venv-* .tools .hypothesis .mypy_cache .pytest_cache .ruff_cache dist

define new_environment
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) is needed: make PYTHON=/path/to/it"; exit 1; }
	test -x $(1)/bin/pip || $(PYTHON) -m venv $(1)
endef

.venv/installed: pyproject.toml constraints.txt
	$(call new_environment,.venv)
	$(BIN)/python $(PIP_INSTALL) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python $(PIP_INSTALL) --editable '.[dev]'
	@touch $@

.venv/installed-training: .venv/installed
	$(BIN)/python $(PIP_INSTALL) --editable '.[training]'
	@touch $@

# OpenCV's contrib wheel overwrites cv2, so it takes the plain wheel's place in a second environment.
.venv-peers/installed: pyproject.toml constraints.txt
	$(call new_environment,.venv-peers)
	.venv-peers/bin/python $(PIP_INSTALL) --editable . psutil
	.venv-peers/bin/python -m pip uninstall --quiet --yes opencv-python-headless opencv-contrib-python-headless
	.venv-peers/bin/python $(PIP_INSTALL) 'opencv-contrib-python-headless==5.1.0.*'
	@touch $@

# Roboflow's trackers and TrackEval bring yet another OpenCV wheel, and need nothing of Keepsight.
.venv-mot/installed:
	$(call new_environment,.venv-mot)
	.venv-mot/bin/python -m pip install --quiet --disable-pip-version-check trackers==2.6.1 trackeval==1.3.0 matplotlib
	@touch $@
