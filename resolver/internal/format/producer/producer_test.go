package producer

import "testing"

func TestKnownReleases(t *testing.T) {
	for producer, want := range map[string]Family{
		"GNU C17 12.2.0 -mtune=generic -g":                         GCC,
		"GNU C++20 16.1.1 20260501 (Red Hat 16.1.1-1)":             GCC,
		"GNU C17 11.4.0 -g":                                        Unknown,
		"GNU C29 30.1.0 -g":                                        Unknown,
		"GNU AS 14.0":                                              Unknown,
		"Debian clang version 14.0.6":                              Clang,
		"clang version 40.1.0":                                     Unknown,
		"clang based Intel(R) oneAPI DPC++/C++ Compiler 2024.0.0":  Unknown,
		"clang LLVM (rustc version 1.95.0 (59807616e 2026-04-14))": Rust,
		"clang LLVM (rustc version 1.200.0)":                       Unknown,
		"clang LLVM (rustc version 2.80.0)":                        Unknown,
		"Go cmd/compile go1.21.5; -N -l regabi":                    Go,
		"Go cmd/compile devel go1.27-3f4977bd58":                   Go,
		"Go cmd/compile go1.40":                                    Unknown,
		"tcc 0.9.28":                                               Unknown,
		"":                                                         Unknown,
	} {
		for family := Unknown; family <= Go; family++ {
			if got := Of(producer).Is(family); got != (family == want && want != Unknown) {
				t.Errorf("%q: Is(%d) is %v", producer, family, got)
			}
		}
	}
}

func TestOnlyARecordShowsThatAFlagIsLacking(t *testing.T) {
	for producer, want := range map[string]bool{
		"GNU C17 12.2.0 -g -mno-sse4": true,
		"GNU C17 12.2.0 -mno-sse -g":  false,
		"GNU C17 12.2.0":              false,
		"GNU C17 30.2.0 -g":           false,
		"clang version 14.0.6":        false,
	} {
		if got := Of(producer).Lacks("-mno-sse"); got != want {
			t.Errorf("%q: Lacks is %v", producer, got)
		}
	}
}
