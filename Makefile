GOLANGCI_VERSION := 2.15.0

ifneq ($(shell id -u),0)
SUDO := sudo
endif

ifeq ($(shell golangci-lint version --short 2>/dev/null),$(GOLANGCI_VERSION))
GOLANGCI := golangci-lint
else
GOLANGCI_BUILT := build/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
GOLANGCI := $(GOLANGCI_BUILT)
endif

PREFIX ?= /usr/local

# The command is built without cgo, and so are the tests, which then share its compiled packages. make lint runs go vet.
TEST := CGO_ENABLED=0 go test -count=1 -vet=off

# GOFLAGS may switch off the record of the commit, and go fails where git refuses a checkout.
IN_GIT = $(shell test -e .git && git rev-parse HEAD >/dev/null 2>&1 && echo true || echo false)

.PHONY: build dist install demo test test-stress test-dist test-race test-toolchains fuzz test-vm test-vm-full lint bench clean

# The command, as one static binary.
build:
	CGO_ENABLED=0 go build -buildvcs=$(IN_GIT) -o build/probescript ./cmd/probescript

# A tarball and a Debian package for amd64 and for arm64, in place of any earlier ones. It needs no root.
dist:
	rm -rf dist
	go run ./tools/dist -o dist

# The same files, for this machine.
install:
	go run ./tools/dist -install "$(DESTDIR)$(PREFIX)"

# Traces the argument of f in examples/tst.c, which is 4.
demo: build
	gcc -g -o build/tst examples/tst.c
	cp examples/trace.lua build/
	cd build && ./probescript trace.lua -- ./tst 2 3 4

# Two packages at a time: they share the kernel's probes and rings, and each runs its own tests in parallel.
test:
	@sh .ci/install test
	$(if $(SUDO),@echo 'Not root: most tests that place probes will skip. To run them: sudo -E env "PATH=$$PATH" make test')
	$(TEST) -p 2 -timeout 10m $$(go list ./... | grep -Ev '/(tools/dist|test/(containers|crosscheck|endings|hostile))$$')

# Overload, each way that a trace ends, damaged or oversized input, and random programs and containers.
test-stress:
	@sh .ci/install test
	$(TEST) -p 2 -timeout 10m ./test/endings ./test/hostile ./test/crosscheck ./test/containers

# The packages, the man page and the completions. These tests build the command anew for each CPU.
test-dist:
	@sh .ci/install test
	$(TEST) -timeout 10m ./tools/dist

# The packages that have a fuzz target.
FUZZED = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func Fuzz' .)))
FUZZTIME := 1m

# Under the race detector: the fuzz targets' seeds, and the packages that start goroutines, less their longest tests.
test-race:
	@sh .ci/install test
	go test -race -count=1 -vet=off -timeout 10m -run '^Fuzz' $(FUZZED)
	go test -race -count=1 -vet=off -p 2 -timeout 10m -skip 'OverAndOver|^TestStacks|AtTheLimits' ./lua ./lua/internal/output/metrics ./runtime/...

# Each fuzz target in turn. Go saves an input that fails under the package's testdata/fuzz, where it is a test from then on.
fuzz:
	@sh .ci/install test
	for package in $(FUZZED); do for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x $$package || exit; \
	done; done

# The tables of values, the cases and the generated signatures, under other versions of the compilers. micromamba installs
# those once, into the user's cache folder.
test-toolchains:
	@command -v micromamba >/dev/null || { echo 'This needs micromamba on the PATH.'; exit 1; }
	@sh .ci/install test
	@sh .ci/install test-toolchains
	$(TEST) -tags toolchains -run RustGuide ./test/examples
	$(TEST) -p 2 -timeout 20m -tags toolchains ./test/languages ./test/cases ./test/containers ./test/signatures ./test/gcov

# Other kernels and CPUs, in QEMU. It needs no root. The kernels are fetched once, into the user's cache folder.
test-vm:
	@sh .ci/install test-vm
	$(TEST) -parallel 2 -timeout 30m -tags vm ./test/vm

# The same, with Linux 6.12 and Debian's own vmlinux and nf_nat.ko: a download of 300 MB more. The whole log stays in
# build/test-vm-full.log.
test-vm-full:
	@sh .ci/install test-vm
	@sh .ci/install test-vm-full
	@mkdir -p build
	bash -o pipefail -c '$(TEST) -v -parallel 2 -timeout 90m -tags vm,vmfull ./test/vm 2>&1 | tee build/test-vm-full.log'

lint: $(GOLANGCI_BUILT)
	@sh .ci/install lint
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "gofmt would change:" $$files; exit 1; }
	CGO_ENABLED=0 go vet -tags vm,vmfull,toolchains ./...
	CGO_ENABLED=0 $(GOLANGCI) run --allow-parallel-runners ./...
	luacheck --quiet --no-color .

build/golangci-lint-%/golangci-lint:
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$*

# Measures probescript beside bpftrace, perf and ltrace. For its flags: make bench BENCHFLAGS=-h
bench: build
	@sh .ci/install bench
	go build -o build/bench ./tools/bench
	$(if $(SUDO),@echo "Most of the tracers need root: using sudo." >&2)
	$(SUDO) env "PATH=$$PATH" build/bench $(BENCHFLAGS) build/probescript

clean:
	rm -rf build dist
