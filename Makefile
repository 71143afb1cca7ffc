# Each target sets up the virtual environment that it needs, and again after pyproject.toml changes.
#
#   make run                                           serve the bundled digits model
#   make run MODEL=models/grocery ARGS="--port 9000"
#   make test ARGS="-k threshold"

PYTHON ?= python3

RUN := .venv
DEV := .venv-dev
RAY := .venv-ray
PINS := .venv-pins
RAY_TESTS := tests/deploy/test_ray.py
IMAGE_TESTS := tests/deploy/test_image.py

.PHONY: run test test-slow test-ray test-image lint pins clean

run: $(RUN)/installed
	@exec $(RUN)/bin/openset serve $(if $(MODEL),"$(MODEL)") $(ARGS)

test: $(DEV)/installed
	$(DEV)/bin/python -m pytest $(ARGS)

test-slow: $(DEV)/installed
	$(DEV)/bin/python -m pytest -m slow --ignore $(RAY_TESTS) --ignore $(IMAGE_TESTS) $(ARGS)

# In a network namespace with only loopback, as Ray opens some ports on every interface.
test-ray: $(RAY)/installed
	unshare --net --map-root-user sh -c 'ip link set lo up && exec "$$@"' - $(RAY)/bin/python -m pytest -m slow $(RAY_TESTS) $(ARGS)

test-image: $(DEV)/installed
	$(DEV)/bin/python -m pytest -m slow $(IMAGE_TESTS) $(ARGS)

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports --no-cache

# The image's versions. ARGS=--upgrade also moves those that still fit.
pins: COMPILE := $(PINS)/bin/uv pip compile pyproject.toml --quiet --no-header --no-annotate \
	--python-version 3.11 --python-platform x86_64-manylinux_2_28
pins: $(PINS)/installed
	$(COMPILE) $(ARGS) -o deploy/image/serve.txt
	$(COMPILE) $(ARGS) -o deploy/image/train.txt --extra train -c deploy/image/serve.txt -c constraints.txt

clean:
	rm -rf $(RUN) $(DEV) $(RAY) $(PINS)

$(RUN)/installed: INSTALL := -e .
$(DEV)/installed: INSTALL := -e '.[train,dev]' -c constraints.txt
$(RAY)/installed: INSTALL := -e '.[ray]' httpx onnx psutil pytest pyyaml
$(PINS)/installed: INSTALL := uv
$(DEV)/installed: constraints.txt

%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("openset needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $*/bin/pip || $(PYTHON) -m venv --clear $*
	$*/bin/python -m pip install $(INSTALL)
	@touch $@
