package elffile

import (
	"testing"
)

func TestMappingsLieInCode(t *testing.T) {
	f := library(t, "clang --target=aarch64-linux-gnu -fuse-ld=lld", "")
	mappings, err := f.Mappings()
	if err != nil || len(mappings) == 0 {
		t.Fatalf("no mappings: %v", err)
	}
	for _, m := range mappings {
		if !f.Executable(m.Addr) {
			t.Errorf("$%c at %v lies outside the code", m.Kind, m.Addr)
		}
	}
}
