//go:build vm && vmfull

package vm

import (
	"testing"

	"probescript/tools/guest"
)

func TestTwoCPUs(t *testing.T) {
	inGuest(t, guest.AMD64New, func(b *batch) {
		b.CPUs = 2
		copiedCode(t, b)
	})
}
