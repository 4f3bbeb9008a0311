package tracer

import (
	"testing"

	"probescript/runtime/internal/backend/ptrace/step"
)

func TestMayBeCall(t *testing.T) {
	// 58 is vfork on x86-64, and 190 is vfork on i386 but fsetxattr on x86-64.
	const arguments = " 0x0 0x0 0x0 0x0 0x0 0x0 "
	for _, c := range []struct {
		text      string
		is, known bool
	}{
		{"58" + arguments + "0x7ffd12345678 0x7f0012345678\n", true, true},
		{"190" + arguments + "0xffd12340 0xf7f01234\n", true, true},
		{"190" + arguments + "0x7ffd12345678 0x7f0012345678\n", false, true},
		{"-1 0x7ffd12345678 0x401000\n", false, true}, // in a page fault
		{"running\n", false, false},
		{"", false, false},
	} {
		if is, known := mayBeCall(c.text, []step.Set{step.AMD64, step.I386}, []sysName{sysVfork}); is != c.is || known != c.known {
			t.Errorf("%q gave %t, %t", c.text, is, known)
		}
	}
}
