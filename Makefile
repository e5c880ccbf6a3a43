# Each target builds the environment that it needs.
PYTHON ?= python3
VENV := .venv
CLIENTS := .venv-clients
SANITIZED := build/sanitized
listed = $(shell sed -n 's/", /" /g; s/^$(1) = \[\(.*\)\]/\1/p' pyproject.toml)
OLD_ULTRALYTICS := 8.4.255 8.4.190 8.4.175 8.3.253
FUZZ_SECONDS ?= 600
# A file's tests stay together, as they share slow fixtures.
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-clients test-platforms test-pythons wheel lint sanitize fuzz benchmark clean

demo: $(VENV)/built
	$(VENV)/bin/detval eval examples/gt.json examples/detections.json --per-class

test: $(VENV)/tools
	$(VENV)/bin/python $(PYTEST) -m "not clients"

test-clients: $(CLIENTS)/tools
	$(CLIENTS)/bin/python $(PYTEST) -m clients

# docs/platforms.md says what these three need and run.
test-platforms:
	platforms/windows
	platforms/arm64
	platforms/macos

test-pythons:
	for version in 3.10 3.14t; do platforms/python $$version || exit; done

wheel:
	PYTHON=$(PYTHON) platforms/wheel

lint: $(VENV)/linters
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" cython-lint csrc/*/*.pyx csrc/*/*.pxd
	PYTHONPATH=$(VENV)/stubs $(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

benchmark: $(VENV)/peers
	$(VENV)/bin/python -m benchmarks $(ARGS)

# The interpreter is not instrumented, so the sanitizer's runtime has to be loaded first (Linux, GCC).
IN_SANITIZED = cd $(SANITIZED) && DETVAL_SANITIZE=1 PYTHONMALLOC=malloc PYTHONPATH=$$PWD \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	$(CURDIR)/$(VENV)/bin/python

sanitize: $(SANITIZED)
	$(IN_SANITIZED) $(PYTEST) -m "not clients" --capture=sys

fuzz: $(SANITIZED)
	for target in json values objects folders rle polygons; do \
		($(IN_SANITIZED) -m tests.fuzz $$target --seconds $(FUZZ_SECONDS)) || exit; \
	done

.PHONY: $(SANITIZED)
$(SANITIZED): $(VENV)/tools
	rm -rf $@
	DETVAL_SANITIZE=1 $(VENV)/bin/pip install --quiet --no-deps --target $@ .
	cp -R LICENSE *.md pyproject.toml benchmarks csrc docs examples platforms tests $@

$(VENV)/installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet $(call listed,requires)
	$(VENV)/bin/pip install --quiet --no-build-isolation --editable .
	touch $@

# Only the kernels that depend on a changed source are compiled again.
$(VENV)/built: $(VENV)/installed $(wildcard csrc/*/*)
	$(VENV)/bin/python setup.py --quiet build_ext --build-lib .
	touch $@

$(VENV)/tools: $(VENV)/installed $(wildcard tests/requirements*.txt) | $(VENV)/built
	$(VENV)/bin/pip install --quiet --requirement tests/requirements.txt
	$(VENV)/bin/pip install --quiet --no-deps --requirement tests/requirements-no-deps.txt
	touch $@

# mypy reads an older NumPy's types: with those of 2.6, one line of nested indexing takes it minutes.
$(VENV)/linters: $(VENV)/tools .ci/linters.txt
	$(VENV)/bin/pip install --quiet --requirement .ci/linters.txt
	$(VENV)/bin/pip install --quiet --upgrade --target $(VENV)/stubs \
		--only-binary :all: --python-version 3.14 numpy==2.4.6
	touch $@

$(VENV)/peers: $(VENV)/tools benchmarks/requirements.txt
	$(VENV)/bin/pip install --quiet --requirement benchmarks/requirements.txt
	touch $@

# xtcocotools does not build from Python 3.13 on. Its poses need only its Python files, so those come
# from an old wheel, and pycocotools' mask module takes the place of its compiled one.
CLIENTS_PACKAGES = $$(echo $(CLIENTS)/lib/*/site-packages)
$(CLIENTS)/tools: pyproject.toml $(wildcard tests/requirements*.txt tests/clients/*.txt) | $(VENV)/built
	$(PYTHON) -m venv $(CLIENTS)
	$(CLIENTS)/bin/pip install --quiet $(call listed,dependencies) --requirement tests/clients/requirements.txt
	pwd >$(CLIENTS_PACKAGES)/detval.pth # installing it would compile the kernels again
	$(CLIENTS)/bin/pip install --quiet --no-deps --requirement tests/requirements-no-deps.txt
	$(CLIENTS)/bin/pip install --quiet --no-deps --no-build-isolation --requirement tests/clients/oracles.txt
	$(CLIENTS)/bin/pip install --quiet --no-deps --upgrade --target $(CLIENTS_PACKAGES) \
		--only-binary :all: --python-version 3.11 xtcocotools==1.14.3
	echo 'from pycocotools._mask import *' >$(CLIENTS_PACKAGES)/xtcocotools/_mask.py
	for version in $(OLD_ULTRALYTICS); do \
		$(CLIENTS)/bin/pip install --quiet --no-deps --upgrade --target $(CLIENTS)/ultralytics-$$version ultralytics==$$version || exit; \
	done
	touch $@

clean:
	rm -rf $(VENV) $(CLIENTS) build dist wheelhouse *.egg-info detval/_kernels/*.so
