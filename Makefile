# The commands that people type. Meson does the building; docs/contributing.md says more.

BUILD ?= build
PREFIX ?= /usr/local
export PYTHONDONTWRITEBYTECODE = 1

.PHONY: all demo test test-guest lint sanitize sanitize-address sanitize-thread fuzz bench \
	install deb clean configure
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all:
	@tools/install-packages build
	@$(MAKE) configure
	ninja -C $(BUILD)

configure:
	@tools/configure $(BUILD) $(MESON_FLAGS)

demo: all
	@tools/run-demo $(BUILD)

test:
	@tools/install-packages build test
	@$(MAKE) configure
	ninja -C $(BUILD) all test-programs
	@tools/run-tests $(BUILD)

test-guest: all
	@tools/install-packages test guest cross
	@tools/run-tests $(BUILD) tests/guest

lint: all
	@tools/install-packages test lint
	@$(MAKE) configure
	@tools/lint $(BUILD)

# Instrumented builds have folders of their own. Only clang has libFuzzer.
INSTRUMENTED = CC="$$(command -v ccache) clang" CC_LD=lld $(MAKE) configure
INSTRUMENTED_FLAGS = -Doptimization=1 -Db_lundef=false
export UBSAN_OPTIONS = print_stacktrace=1:halt_on_error=1:exitcode=99
export ASAN_OPTIONS = exitcode=99:allocator_may_return_null=1
export TSAN_OPTIONS = exitcode=99:halt_on_error=1

sanitize: sanitize-address sanitize-thread

sanitize-address:
	@tools/install-packages build test clang
	@$(INSTRUMENTED) BUILD=build-asan MESON_FLAGS="$(INSTRUMENTED_FLAGS) -Db_sanitize=address,undefined"
	ninja -C build-asan all test-programs
	@tools/run-tests build-asan

sanitize-thread:
	@tools/install-packages build test clang
	@$(INSTRUMENTED) BUILD=build-tsan MESON_FLAGS="$(INSTRUMENTED_FLAGS) -Db_sanitize=thread"
	ninja -C build-tsan all
	@# This recorder is slow enough to lose samples, which costs one test its Python callers.
	@tools/run-tests build-tsan tests/e2e -k '(threads or workers) and not coroutines'

FUZZER ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_LIMIT = $(if $(SECONDS),-max_total_time=$(SECONDS),-seed=1 -runs=20000 -max_total_time=10)

fuzz: all
	@tools/install-packages clang
	@$(INSTRUMENTED) BUILD=build-fuzz MESON_FLAGS="$(INSTRUMENTED_FLAGS) -Db_sanitize=address,undefined -Dfuzz=true"
	ninja -C build-fuzz $(addprefix fuzz_,$(FUZZER))
	@for name in $(FUZZER); do LOCUS=$(abspath $(BUILD))/locus \
		tools/run-fuzzer build-fuzz $$name $(FUZZ_LIMIT) $(FUZZ_FLAGS) || exit 1; done

BENCH_DATA ?= build-bench
PEERS ?= perf

bench: all
	@tools/install-packages bench
	@bench/make-recordings $(BUILD)/locus $(BENCH_DATA)
	bench/compare $(BUILD)/locus $(BENCH_DATA) $(PEERS)
	bench/scaling $(BUILD)/locus $(BENCH_DATA)

install: all
	meson configure $(BUILD) --prefix $(abspath $(PREFIX))
	meson install -C $(BUILD)
	@# What root leaves in the build folder would stop its owner's next make.
	@test -z "$$SUDO_USER" || test "$$(id -u)" != 0 || chown -hR --reference=Makefile $(BUILD)

deb:
	@tools/install-packages build deb
	packaging/build-deb build-deb

clean:
	rm -rf $(BUILD) build-*/
