package languages

import (
	"slices"
	"testing"

	"probescript/test/toolchain"
)

// The headers are slow to compile, so all but one build are left to the matrix.
func TestCPlusPlusContainers(t *testing.T) {
	builds := []build{{"gcc-cxx20", "g++ -std=c++20 -g -O0"}}
	if toolchain.Matrix {
		const old, recent = " -std=c++17 -g -O2", " -std=c++20 -g -O0"
		const libcxx, debug = "clang++ -stdlib=libc++", "g++ -D_GLIBCXX_DEBUG"
		builds = slices.Concat(
			under(t, withOwn(toolchain.GCC), build{"gcc-cxx20", "g++" + recent}, build{"gcc-opt", "g++" + old}),
			under(t, withOwn(toolchain.Clang), build{"clang-cxx20", "clang++" + recent}, build{"clang-opt", "clang++" + old}),
			under(t, withOwn(toolchain.Clang), build{"clang-libcxx-cxx20", libcxx + recent}, build{"clang-libcxx-opt", libcxx + old}),
			under(t, withOwn(toolchain.GCC), build{"gcc-cxx20-debug", debug + recent}, build{"gcc-opt-debug", debug + old}),
		)
	}
	run(t, "containers.cc", builds...)
}
