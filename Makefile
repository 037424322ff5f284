# Each target makes the environment that it needs. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
DEMO = build/demo
SEEDS ?= 0:2000
EMULATED ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/irkit-platforms
READY = ready-$(firstword $(shell cksum pyproject.toml))

.PHONY: demo test lint test-lowest test-install test-pythons agreement fuzz fuzz-graphs fuzz-files clean
.PHONY: test-windows test-aarch64 test-armhf setup-windows setup-aarch64 setup-armhf

demo: $(VENV)/.product
	@rm -rf $(DEMO)
	@echo; echo "1. A current detector runs as its file asks. The first run compiles the kernels."
	$(BIN)/irkit run samples/detector.xml -i samples/scene.png -o $(DEMO)/boxes.png
	@echo; echo "2. The NPU refuses its open batch. Fit it."
	$(BIN)/irkit check samples/detector.xml -d NPU; test $$? -eq 1
	$(BIN)/irkit fit samples/detector.xml -d NPU --input_shape "[1,3,192,192]" -o $(DEMO)/npu
	@echo; echo "3. For an OAK, fold its preprocessing in, and fit that."
	$(BIN)/irkit preprocess samples/detector.xml -o $(DEMO)/camera.xml
	$(BIN)/irkit fit $(DEMO)/camera.xml -d OAK --input_shape "[1,3,192,192]" -o $(DEMO)/oak
	@echo; echo "4. The stick refuses a model of 2018. irkit says why, and where to cut."
	$(BIN)/check-model samples/segmenter.xml -d MYRIAD; test $$? -eq 1
	@echo; echo "5. Cut there, and check again."
	$(BIN)/irkit cut samples/segmenter.xml --output scores -o $(DEMO)/cut.xml
	$(BIN)/check-model $(DEMO)/cut.xml -d MYRIAD
	@echo; echo "6. Run what is left."
	$(BIN)/irkit run $(DEMO)/cut.xml -i samples/scene.png --labels samples/classes.txt -o $(DEMO)/labels.png

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The oldest Python, with the lowest version of each dependency that pyproject.toml allows.
test-lowest: $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python 3.10 .venv-lowest
	$(BIN)/uv pip compile --quiet --python .venv-lowest --resolution lowest-direct --no-deps --extra onnx \
		pyproject.toml -o .venv-lowest/lowest.txt
	$(BIN)/uv pip install --quiet --python .venv-lowest -c .venv-lowest/lowest.txt -e ".[test]"
	$(subst $(VENV),.venv-lowest,$(BIN))/python -m pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

# A new environment, with the wheel and the onnx extra from the package index.
test-install: $(VENV)/.dev
	IRKIT_TEST_DOWNLOADS=1 $(BIN)/python -m pytest tests/project/test_packaging.py

test-pythons:
	for version in 3.10 3.11 3.12 3.13; do $(MAKE) test PYTHON=python$$version VENV=.venv-$$version || exit; done

# The story of this checkout, under Wine or qemu. Python under Wine does not start if its output is a file.
test-windows test-aarch64 test-armhf: test-%: setup-%
	IRKIT_CACHE_DIR=$(EMULATED)/$*/kernels \
		bash -o pipefail -c '$(EMULATED)/$*/python -m tests.platforms.story </dev/null 2>&1 | cat'

setup-windows setup-aarch64 setup-armhf: setup-%: $(EMULATED)/%/$(READY)

# More probes than the tests put to the Myriad compiler. It needs ORACLES.
agreement: $(VENV)/.dev
	$(BIN)/python -m tests.checker.agreement "$(ORACLES)/myriad" $(ARGS)

fuzz: fuzz-graphs fuzz-files

fuzz-graphs: $(VENV)/.dev
	IRKIT_SEEDS=$(SEEDS) $(BIN)/python -m pytest -n auto tests/runtime/test_random_networks.py \
		tests/runtime/native/test_elastic_random.py tests/fuzz/test_random_edits.py

fuzz-files: $(VENV)/.dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m tests.fuzz.campaign --minutes 15 $(ARGS)

clean:
	rm -rf build dist .venv .venv-*

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	@touch $@ $(VENV)/.product

# The scripts lie beside the corpus. The one for 32-bit ARM takes Debian's packages, and lacks one that the story needs.
$(EMULATED)/%/$(READY):
	rm -rf $(@D)
	bash "$(IRKIT_CORPUS)/../platforms/setup-$*.sh" . $(@D)
	$(if $(filter armhf,$*),$(PYTHON) -m pip install --quiet --target $(@D)/site --platform any --no-deps charset-normalizer)
	@touch $@
