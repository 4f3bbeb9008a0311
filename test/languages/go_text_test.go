package languages

import (
	"testing"

	"probescript/test/toolchain"
)

func TestGoText(t *testing.T) {
	builds := []build{{"opt-pie", "go build -buildmode=pie"}, {"opt", "go build"}}
	if !toolchain.Matrix {
		run(t, "text.go", builds[0])
		return
	}
	run(t, "text.go", under(t, toolchain.Of(toolchain.Go), builds...)...)
}
