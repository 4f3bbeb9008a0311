package crosscheck

import (
	"slices"
	"testing"
)

func TestASeedFixesItsProgram(t *testing.T) {
	if !slices.Equal(generate(1).recording, generate(1).recording) {
		t.Error("one seed gave two programs")
	}
	if slices.Equal(generate(1).plain, generate(2).plain) {
		t.Error("two seeds gave one program")
	}
}
