PYTHON ?= python3
export PYTHON

PYTEST = .venv/bin/pytest --numprocesses 2 --dist loadfile
# Named, since other files import packages that the stack's environment lacks.
STACK_TESTS = $(shell grep -rl --include='test_*.py' mark.stack tests | sort)

.PHONY: install quickstart test test-quick test-stack test-gpu-install lint

install:  # Set up .venv.
	@scripts/install.sh .venv

quickstart: install  # Run the main job on three small models.
	.venv/bin/unswayed run quickstart

test: install  # Every test that needs only the package's own dependencies.
	$(PYTEST) -m "not stack"

test-quick: install  # Those that start no Ray and load no real model.
	$(PYTEST) -m "not stack and not slow"

test-stack:  # Those that need vLLM, in an environment of their own.
	@scripts/install_stack.sh .venv-stack
	.venv-stack/bin/pytest -m stack $(STACK_TESTS)

test-gpu-install:  # The engines' and training's tests, on the versions that a GPU machine gets. It needs no GPU.
	$(PYTHON) -m venv .venv-gpu
	.venv-gpu/bin/pip install --quiet --upgrade pip
	.venv-gpu/bin/pip install --quiet --editable '.[train,vllm]' pytest hypothesis
	.venv-gpu/bin/pytest -m "not stack" tests/runners/engines tests/runners/training

lint: install  # Style, types and the direction of imports.
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/pyright
	.venv/bin/lint-imports
