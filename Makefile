include config.mk

# Only some shells expand the tilde in PREFIX=~/.local, and none does in config.mk.
$(foreach name,PREFIX BUILD CUDA_HOME PSRHOME,$(if $(filter ~/%,$(firstword $($(name)))), \
  $(eval override $(name) := $$(patsubst ~/%,$$(HOME)/%,$$($(name))))))

NEED = tools/dev/install-packages
BIFROST = $(BUILD)/bin/bifrost
LINT_TOOLS = $(BUILD)/lint-tools
PEERS = $(abspath $(BUILD))/peers
READERS = $(abspath $(BUILD))/readers
DISTPY = $(abspath $(BUILD))/distpy
PYTHON_TOOLS = $(abspath $(BUILD))/python-tools
WITH_PACKAGE = -DBIFROST_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON_TOOLS)/bin/python
CXX_FILES = $(shell find core rings blocks python tools tests docs -name '*.[ch]pp' -o -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
CHOICES = -DBIFROST_CUDA=$(CUDA) '-DBIFROST_CUDA_HOME=$(CUDA_HOME)' '-DBIFROST_WITHOUT=$(WITHOUT)' \
  '-DBIFROST_PSRHOME=$(PSRHOME)'
LIBRARIES = build $(filter-out $(WITHOUT),blas fits hdf5 mpi sound)
SPACES = system cuda cuda_host cuda_managed
MEMORY_SANITIZERS = address,undefined
FUZZ_SANITIZERS = fuzzer-no-link,address,undefined
LONG_RUN = RC_PARAMS="seed=$(or $(SEED),2) max_success=$(1)"

# $(call build,FOLDER,CMAKE FLAGS,TARGET)
define build
	@mkdir -p $(1)
	@cmake -G Ninja -S . -B $(1) $(2) $(CHOICES) $(CMAKE_FLAGS) > $(1)/configure.log || \
	  { cat $(1)/configure.log; exit 1; }
	@sed -n 's/^-- Left out/Left out/p' $(1)/configure.log
	cmake --build $(1) -j $(JOBS) --target $(3)
endef

# $(call with_cuda,FOLDER) starts a command that is left out if that build has no CUDA.
with_cuda = grep -q 'Left out: the CUDA' $(1)/configure.log ||
# $(call emulated,FOLDER) starts one that runs on the emulator.
emulated = $(with_cuda) LD_LIBRARY_PATH=$(abspath $(1))/emulator BIFROST_DEVICE=cuda
RECORDED = EMULATOR_SOURCES=$(abspath $(BUILD))/emulator/sources
# $(call package_tests,FOLDER,MORE MODULES) runs the tests of the Python package in that build.
package_tests = env BIFROST_BUILD=$(1) PYTHONPATH=$(abspath $(1))/python:$(2) \
  $(PYTHON_TOOLS)/bin/python -m pytest tests/python
# $(call readers_tests,FOLDER) runs those that need other people's readers of our formats.
readers_tests = test ! -e $(READERS)/installed || \
  BIFROST_BUILD=$(1) PYTHONPATH= setarch -R $(READERS)/bin/python -m pytest tests/tools/readers
OLD_NUMPY = $(PYTHON_TOOLS)/old-numpy
THREAD_TESTS = --gtest_brief=1 \
  --gtest_filter='-Operations.*:Product*:Spectrum.*:Map.*:MapProperties.*:Functions*:EmulatorDeathTest.*'

.NOTPARALLEL:
.PHONY: all demo python python-tools wheel test-programs test-native test test-threads test-memory test-long soak fuzz bench \
  thread-programs peers readers distpy promtool gpu-bundle lint format docs install clean

all:
	@$(NEED) --only-report $(LIBRARIES)
	$(call build,$(BUILD),,bifrost_command)

demo:
	@$(NEED) $(LIBRARIES)
	$(call build,$(BUILD),,bifrost_command)
	@tools/demo/run $(BUILD) $(DEMO_FLAGS)

python-tools:
	@$(NEED) $(LIBRARIES) python
	@cat tools/dev/*-for-python.txt | cmp -s - $(PYTHON_TOOLS)/installed || { \
	  $(PYTHON) -m venv $(PYTHON_TOOLS) && \
	  $(PYTHON_TOOLS)/bin/pip install --quiet --requirement tools/dev/tools-for-python.txt && \
	  $(PYTHON_TOOLS)/bin/pip install --quiet --no-deps --upgrade --target $(OLD_NUMPY) \
	    --requirement tools/dev/old-numpy-for-python.txt && \
	  cat tools/dev/*-for-python.txt > $(PYTHON_TOOLS)/installed; }

python: python-tools
	$(call build,$(BUILD),$(WITH_PACKAGE),bifrost_command python_package)

wheel: python-tools
	tools/package/wheel $(PYTHON_TOOLS) $(BUILD)

test-programs: python-tools
	@$(NEED) test
	$(call build,$(BUILD),-DBIFROST_TESTS=ON $(WITH_PACKAGE),all)

test-native: test-programs
	$(BUILD)/bin/bifrost_tests --gtest_brief=1
	$(BUILD)/bin/c_array_test $(SPACES)
	$(call emulated,$(BUILD)) $(BUILD)/bin/c_array_test $(SPACES)
	@rm -rf $(BUILD)/emulator/sources
	$(call emulated,$(BUILD)) $(RECORDED) $(BUILD)/bin/bifrost_tests --gtest_brief=1
	$(call with_cuda,$(BUILD)) $(RECORDED) $(BUILD)/bin/bifrost_tests --gtest_brief=1 --gtest_filter='Nvrtc.*'

test: test-native peers readers promtool
	BIFROST_BUILD=$(BUILD) $(PYTHON) -m pytest -m 'not long'
	$(call readers_tests,$(BUILD))
	$(call package_tests,$(BUILD)) -m 'not long'
	$(call emulated,$(BUILD)) $(call package_tests,$(BUILD),$(OLD_NUMPY)) -m 'not long'

thread-programs:
	@$(NEED) $(LIBRARIES) test
	$(call build,$(BUILD)/tsan,-DBIFROST_TESTS=ON -DBIFROST_SANITIZE=thread,bifrost_tests)

# The ring and pipeline tests under ThreadSanitizer. It needs the address space unshuffled, and
# makes the emulator so slow that it gets fewer cases.
test-threads: export TSAN_OPTIONS = halt_on_error=1
test-threads: thread-programs
	setarch -R $(BUILD)/tsan/bin/bifrost_tests $(THREAD_TESTS)
	$(call emulated,$(BUILD)/tsan) RC_PARAMS="seed=1 max_success=30" \
	  setarch -R $(BUILD)/tsan/bin/bifrost_tests $(THREAD_TESTS)

test-memory: export LSAN_OPTIONS = suppressions=$(CURDIR)/tests/support/leaks.supp:print_suppressions=0
test-memory: python-tools readers
	@$(NEED) test
	$(call build,$(BUILD)/asan,-DBIFROST_TESTS=ON -DBIFROST_SANITIZE=$(MEMORY_SANITIZERS) $(WITH_PACKAGE),all)
	setarch -R $(BUILD)/asan/bin/bifrost_tests --gtest_brief=1
	$(call emulated,$(BUILD)/asan) setarch -R $(BUILD)/asan/bin/bifrost_tests --gtest_brief=1
	setarch -R $(BUILD)/asan/bin/c_array_test $(SPACES)
	BIFROST_BUILD=$(BUILD)/asan setarch -R $(PYTHON) -m pytest -m 'not long and not unsanitized'
	$(call readers_tests,$(BUILD)/asan)
	tools/dev/with-asan $(call package_tests,$(BUILD)/asan) -m 'not long and not unsanitized'

test-long: test test-threads test-memory
	@$(NEED) clean-root
	$(call LONG_RUN,3000) $(BUILD)/bin/bifrost_tests --gtest_brief=1 --gtest_filter='*Properties.*'
	$(call emulated,$(BUILD)) $(call LONG_RUN,1500) $(BUILD)/bin/bifrost_tests --gtest_brief=1 \
	  --gtest_filter='*Properties.*'
	BIFROST_BUILD=$(BUILD) $(PYTHON) -m pytest -m long
	$(call package_tests,$(BUILD),$(OLD_NUMPY)) -m 'not long'
	$(call emulated,$(BUILD)) $(RECORDED) $(call package_tests,$(BUILD)) -m 'not long or kernels'
	$(call package_tests,$(BUILD)) -m long
	$(call with_cuda,$(BUILD)) $(RECORDED) NVRTC_ALL=yes $(BUILD)/bin/bifrost_tests --gtest_filter='Nvrtc.*'

# A live pipeline for so many seconds, with loss, bursts, restarts, trigger storms and a stalled disk.
soak: SECONDS ?= 1800
soak: test-programs
	PYTHONPATH=tests/tools $(PYTHON) -B tests/soak/soak.py $(BUILD) $(SECONDS)

# libFuzzer on each of our parsers for so many seconds, or only on those that TARGETS names.
fuzz: SECONDS ?= 120
fuzz: override WITHOUT += blas mpi sound
fuzz: override CUDA = no
fuzz: export CXX = clang++-19
fuzz: export CC = clang-19
fuzz:
	@$(NEED) $(LIBRARIES) test fuzz
	$(call build,$(BUILD)/fuzz,-DBIFROST_TESTS=ON -DBIFROST_SANITIZE=$(FUZZ_SANITIZERS),bifrost_fuzz bifrost_command)
	PYTHONPATH=tests/tools setarch -R $(PYTHON) -B tests/fuzz/fuzz.py $(BUILD)/fuzz $(SECONDS) $(TARGETS)

bench: python peers readers distpy
	PATH=$(PYTHON_TOOLS)/bin:$(READERS)/bin:$(DISTPY)/bin:$$PATH \
	  PYTHONPATH=$(abspath $(BUILD))/python:$$PYTHONPATH $(BIFROST) bench

# Other people's software, to test and to measure against. Without it, those parts are left out.
export PYTHONPATH := $(PEERS)/modules$(if $(PYTHONPATH),:$(PYTHONPATH))
peers:
	@cmp -s tools/dev/peer-requirements.txt $(PEERS)/installed || { $(PYTHON) -m venv $(PEERS) && \
	  $(PEERS)/bin/pip install --quiet --no-deps --upgrade --target $(PEERS)/modules \
	    --requirement tools/dev/peer-requirements.txt && \
	  cp tools/dev/peer-requirements.txt $(PEERS)/installed; } || echo 'Left out: spead2'

readers:
	@tools/dev/install-readers $(READERS) || echo "Left out: other people's readers of our formats"

distpy:
	@cmp -s tools/dev/distpy-requirements.txt $(DISTPY)/installed || { $(PYTHON) -m venv $(DISTPY) && \
	  $(DISTPY)/bin/pip install --quiet --requirement tools/dev/distpy-requirements.txt && \
	  cp tools/dev/distpy-requirements.txt $(DISTPY)/installed; } || echo 'Left out: distpy'

# Unpacked, because to install Debian's package would start a server.
promtool:
	@command -v promtool > /dev/null || test -e $(PEERS)/prometheus/usr/bin/promtool || \
	  { mkdir -p $(PEERS) && cd $(PEERS) && { apt-get -qq download prometheus || \
	    { apt-get -qq update && apt-get -qq download prometheus; }; } 2> /dev/null && \
	    dpkg-deb -x prometheus_*.deb prometheus && rm prometheus_*.deb; } || echo 'Left out: promtool'

gpu-bundle:
	@$(NEED) $(LIBRARIES) test
	$(call build,$(BUILD),-DBIFROST_TESTS=ON,bifrost_command bifrost_tests)
	tools/package/gpu-bundle $(BUILD) $(BUILD)/gpu-bundle

$(LINT_TOOLS)/installed: tools/dev/lint-requirements.txt
	$(PYTHON) -m venv $(LINT_TOOLS)
	$(LINT_TOOLS)/bin/pip install --quiet --requirement $<
	touch $@

lint: python
	@$(NEED) test lint
	@$(MAKE) --no-print-directory $(LINT_TOOLS)/installed
	$(call build,$(BUILD)/lint,-DBIFROST_TESTS=ON $(WITH_PACKAGE) -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON,embedded_texts)
	$(PYTHON) tools/dev/check_layers.py
	@clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(LINT_TOOLS)/bin/ruff format --check .
	$(LINT_TOOLS)/bin/ruff check .
	$(LINT_TOOLS)/bin/mypy --python-executable $(PYTHON_TOOLS)/bin/python \
	  tools $(BUILD)/python/bifrost python/*.py docs/examples/python
	@sed -n 's/^ *"file": "\(.*\)".*/\1/p' $(BUILD)/lint/compile_commands.json | \
	  grep -v /site-packages/ | \
	  xargs -d '\n' -P $(JOBS) -n 1 clang-tidy-19 --config-file=.clang-tidy -p $(BUILD)/lint --quiet

format:
	@$(NEED) lint
	@$(MAKE) --no-print-directory $(LINT_TOOLS)/installed
	@clang-format-19 -i $(CXX_FILES)
	$(LINT_TOOLS)/bin/ruff format .

docs: all
	$(BIFROST) blocks --markdown > docs/blocks.md
	$(BIFROST) das --commands > docs/das-commands.md

install:
	$(call build,$(BUILD),,bifrost_command)
	cmake --install $(BUILD) --prefix '$(PREFIX)'

clean:
	rm -rf $(BUILD)
