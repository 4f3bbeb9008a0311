//go:build toolchains

package image

import (
	"path/filepath"
	"testing"

	"probescript/test/fixture"
)

func TestDescriptorsOfEachRelease(t *testing.T) {
	with := filepath.Join(fixture.Module(t), "test/toolchain/with")
	for _, release := range []string{"go1.16", "go1.18", "go1.21", "go1.24", "go1.27"} {
		for _, mode := range []string{"exe", "pie"} {
			t.Run(release+" "+mode, func(t *testing.T) { checkDescriptors(t, with+" "+release+" go build -buildmode="+mode) })
		}
	}
	t.Run("i386", func(t *testing.T) { checkDescriptors(t, "GOARCH=386 go build") })
	t.Run("arm64", func(t *testing.T) { checkDescriptors(t, "GOARCH=arm64 go build") })
	t.Run("buckets in go1.24", func(t *testing.T) { checkDescriptors(t, "GOEXPERIMENT=noswissmap "+with+" go1.24 go build") })
}
