// Package vm tests probescript on other kernels and CPUs, in the guests of tools/guest. It holds only tests,
// behind the build tag vm. The tag vmfull adds those that take long or need large downloads.
//
//	make test-vm
//	go test -tags vm ./test/vm -run TestCasesARM64/entry/o0_prologue/bpf
//
// Each test boots one guest for all the subtests that -run selects, and builds only what those need.
// The acceptance cases run on bpf, and with vmfull on every back end. With -v, each subtest says what CPU time it took.
// testdata/arm64 has the cases that only that CPU can run.
// testdata/module is a kernel module to probe; its source says what it does.
package vm
