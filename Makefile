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

.PHONY: build demo test test-vm test-vm-full lint bench clean

# The command, as one static binary.
build:
	CGO_ENABLED=0 go build -o build/probescript ./cmd/probescript

# Traces the argument of f in examples/tst.c, which is 4.
demo: build
	gcc -g -o build/tst examples/tst.c
	cp examples/trace.lua build/
	cd build && ./probescript trace.lua -- ./tst 2 3 4

# Two packages at a time: they share the kernel's probes and rings, and each runs its own tests in parallel.
test:
	@sh .ci/install test
	$(if $(SUDO),@echo 'Not root: the tests that place probes will skip. To run them: sudo -E env "PATH=$$PATH" make test')
	go test -count=1 -p 2 -timeout 10m ./...

# Other kernels and CPUs, in QEMU. It needs no root. The kernels are fetched once, into the user's cache folder.
test-vm:
	@sh .ci/install test-vm
	go test -count=1 -timeout 15m -tags vm ./internal/vmtest

# The same, with Linux 6.12 and Debian's own vmlinux and nf_nat.ko: a download of 300 MB more.
test-vm-full:
	@sh .ci/install test-vm
	go test -count=1 -timeout 60m -tags vm,vmfull ./internal/vmtest

lint: $(GOLANGCI_BUILT)
	@sh .ci/install lint
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "gofmt would change:" $$files; exit 1; }
	go vet -tags vm,vmfull ./...
	$(GOLANGCI) run --allow-parallel-runners ./...
	luacheck --quiet --no-color .

build/golangci-lint-%/golangci-lint:
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$*

# Measures probescript beside bpftrace, perf and ltrace. For its flags: make bench BENCHFLAGS=-h
bench: build
	@sh .ci/install bench
	go build -o build/bench ./internal/bench
	$(if $(SUDO),@echo "Most of the tracers need root: using sudo." >&2)
	$(SUDO) env "PATH=$$PATH" build/bench $(BENCHFLAGS) build/probescript

clean:
	rm -rf build
