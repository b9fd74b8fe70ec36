# `make demo` and `make test` create .venv on first use: with conda if there is a client, else
# with venv. Choose with CONDA=mamba or CONDA= (none),
# PYTHON=python3.14, TORCH='torch==2.10.0 torchvision', and VENV=another-folder.
CONDA ?= $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client))))
PYTHON ?= python$(shell cat .python-version)
TORCH ?= torch torchvision
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test test-system test-detectron2 test-gpu lint

install: $(INSTALLED)

demo: install
	@if $(BIN)/python -c "import detectron2" 2>/dev/null; then localizer=faster_rcnn; \
	else localizer=one_stage; echo "Detectron2 is not installed: using localizer=one_stage."; fi; \
	set -x; $(BIN)/python -m experiments.run fold=3 localizer=$$localizer

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal --ignore tests/system

# Whole commands: kills, DDP, GPU slots, and a one-node Slurm where there is root and slurm-wlm.
test-system: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal tests/system

# Those of both suites that skip without Detectron2.
test-detectron2: install
	$(BIN)/python -c "import detectron2"
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m detectron2

# Installs nothing. The ops need only torch, pytorch-lightning, timm, numba and numba-cuda; the
# whole commands skip where this project's other packages are missing.
test-gpu: GPU_PYTHON = $(or $(wildcard $(BIN)/python),$(PYTHON))
test-gpu:
	@$(GPU_PYTHON) -c "import sys, torch; sys.exit(not torch.cuda.is_available() and 'torch sees no GPU.' or 0)"
	@$(GPU_PYTHON) -c "import sys, lightning_modules.rotated as ops; sys.exit(not ops.check_cuda_op())"
	$(GPU_PYTHON) -m unittest --verbose tests.test_gpu tests.test_gpu_commands
	$(GPU_PYTHON) -m experiments.bench --device cuda

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# numba-cuda must fit torch's CUDA. Beside a CPU build, it simulates and compiles the kernels.
EXTRAS = import sys, torch; cuda = (torch.version.cuda or "13").split(".")[0]; \
	print(f"dev,cu{cuda}" if sys.platform == "linux" and cuda in ("12", "13") else "dev")

# torch goes first. Otherwise pip may take numba-cuda's newest CUDA libraries, and an old torch.
$(INSTALLED): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable ".[$$($(BIN)/python -c '$(EXTRAS)')]"
	@touch $@

# conda-forge has no Detectron2 for a later Python than 3.13.
$(BIN)/python:
ifneq ($(CONDA),)
	"$(CONDA)" create --yes --quiet --prefix "$(abspath $(VENV))" --override-channels --channel conda-forge \
		python=3.13 pip detectron2 torchvision "numpy<2.5" "iopath<0.1.10"
else
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info[:2] not in [(3, 13), (3, 14)])" || \
		{ echo "Python 3.14 is needed (some libraries have no build for 3.15): pass PYTHON=..."; exit 1; }
	@echo "No conda client found: making a plain venv, without Detectron2. Use localizer=one_stage."
	$(PYTHON) -m venv $(VENV)
endif
