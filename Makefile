# `make demo` and `make test` create .venv on first use: with conda if there is a client, else
# with venv. Choose with CONDA=mamba or CONDA= (none),
# PYTHON=python3.12, and TORCH='torch==2.10.0 torchvision'.
CONDA ?= $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client))))
PYTHON ?= python3
TORCH ?= torch torchvision
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-system test-gpu lint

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

$(BIN)/python:
ifneq ($(CONDA),)
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.venv" --override-channels --channel conda-forge \
		python=3.12 pip detectron2 torchvision "numpy<2.5" "iopath<0.1.10"
else
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or newer is needed: pass PYTHON=...' or 0)"
	@echo "No conda client found: making a plain venv, without Detectron2. Use localizer=one_stage."
	$(PYTHON) -m venv .venv
endif
