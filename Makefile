PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
LANGUAGE_DATA := .venv/language-data
RUNTIME := .venv-runtime/installed
PACKAGING := constraints.txt pyproject.toml setup.py $(wildcard requirements/*.txt) $(shell find fairseq_patches -name mended -prune -o -name '*.py' -print)

.PHONY: demo test test-runtime test-hub gpu scoreboard lint install runtime

# The demo needs neither spaCy's pipeline nor WordNet, so it goes on where they cannot be fetched.
demo: $(INSTALLED)
	-$(MAKE) --no-print-directory $(LANGUAGE_DATA)
	$(BIN)/cmpt demo --out runs/demo

test: install
	scripts/install_test_programs.sh
	$(BIN)/python -c 'import fairseq_cmpt.nn.kernels.loops'  # compiles them once, for all the workers
	CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

test-runtime: $(INSTALLED) $(RUNTIME)
	scripts/install_test_programs.sh
	scripts/test_runtime.sh .venv .venv-runtime

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These download BERT and XLM-R.
test-hub: install
	$(BIN)/pytest -m hub

# It uses the libraries of PYTHON, and needs no network. The doctor may miss some that training does without.
gpu:
	scripts/make_gpu_environment.sh $(PYTHON) .venv-gpu
	-.venv-gpu/bin/cmpt doctor
	.venv-gpu/bin/python -m pytest tests/gpu -m gpu --collect-only -qq
	@.venv-gpu/bin/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no GPU, so the tests were only collected")'
	OMP_NUM_THREADS=1 .venv-gpu/bin/python -m pytest tests/gpu -m gpu --numprocesses 10 --dist worksteal -rsfE
	.venv-gpu/bin/python -m benchmarks.scoreboard --again 'gpu*'

# DATA holds the corpora of docs/results.md. ONLY='kangyur training-*' limits it to those experiments.
scoreboard: install
	$(BIN)/python -m benchmarks.scoreboard $(if $(DATA),--data '$(DATA)') $(foreach name,$(ONLY),'$(name)')

install: $(INSTALLED) $(LANGUAGE_DATA)

# It translates and serves, with no torch and no compiler.
runtime: $(RUNTIME)

$(RUNTIME): $(PACKAGING)
	test -x .venv-runtime/bin/python || $(PYTHON) -m venv .venv-runtime
	.venv-runtime/bin/python -m pip install --no-warn-conflicts --constraint constraints.txt --requirement requirements/runtime.txt
	.venv-runtime/bin/python -m pip install --no-deps --editable .
	touch $@

$(LANGUAGE_DATA): scripts/install_language_data.sh | $(INSTALLED)
	scripts/install_language_data.sh .venv
	touch $@

$(INSTALLED): $(PACKAGING)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[annotate,huggingface,tensorboard,dev]'
	$(BIN)/python -m compileall -q fairseq_cmpt fairseq_patches/mended
	touch $@
