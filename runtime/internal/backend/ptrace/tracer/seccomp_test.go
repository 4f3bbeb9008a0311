package tracer

import (
	"testing"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/seccomp"
)

func TestACallIsAllowedOnlyIfEveryFilterAllowsIt(t *testing.T) {
	op := func(code uint16, k uint32) unix.SockFilter { return unix.SockFilter{Code: code, K: k} }
	load := func(offset uint32) unix.SockFilter { return op(unix.BPF_LD|unix.BPF_ABS, offset) }
	allow := op(unix.BPF_RET, unix.SECCOMP_RET_ALLOW)
	allowIf := func(test uint16, k uint32, before ...unix.SockFilter) seccomp.Filter {
		return append(before, unix.SockFilter{Code: unix.BPF_JMP | test, K: k, Jf: 1}, allow, op(unix.BPF_RET, unix.SECCOMP_RET_KILL_PROCESS))
	}
	const number, arch, pc, thirdArgument = 0, 4, 8, 32 // in struct seccomp_data
	for name, c := range map[string]struct {
		filters []seccomp.Filter
		want    bool
	}{
		"none":            {nil, true},
		"one of two":      {[]seccomp.Filter{{allow}, nil}, false},
		"an errno":        {[]seccomp.Filter{{op(unix.BPF_RET, unix.SECCOMP_RET_ERRNO|1)}}, false},
		"its number":      {[]seccomp.Filter{allowIf(unix.BPF_JEQ, 9, load(number))}, true},
		"a higher number": {[]seccomp.Filter{allowIf(unix.BPF_JGT, 9, load(number))}, false},
		"its ABI":         {[]seccomp.Filter{allowIf(unix.BPF_JEQ, unix.AUDIT_ARCH_X86_64, load(arch))}, true},
		"its address":     {[]seccomp.Filter{allowIf(unix.BPF_JGE, 0x1234, load(pc))}, true},
		"a bit":           {[]seccomp.Filter{allowIf(unix.BPF_JSET, unix.PROT_WRITE, load(thirdArgument))}, false},
		"a mask":          {[]seccomp.Filter{allowIf(unix.BPF_JEQ, unix.PROT_EXEC, load(thirdArgument), op(unix.BPF_ALU|unix.BPF_AND, 6))}, true},
		"scratch memory": {[]seccomp.Filter{allowIf(unix.BPF_JEQ|unix.BPF_X, 0,
			load(number), op(unix.BPF_ST, 3), op(unix.BPF_LDX|unix.BPF_MEM, 3), op(unix.BPF_LD|unix.BPF_IMM, 9))}, true},
		"a jump to a computed result": {[]seccomp.Filter{{
			op(unix.BPF_LD|unix.BPF_IMM, unix.SECCOMP_RET_ALLOW), op(unix.BPF_JMP|unix.BPF_JA, 1), load(number), op(unix.BPF_RET|unix.BPF_A, 0),
		}}, true},
	} {
		p := process{filters: c.filters}
		if got := p.allows(abiAMD64, sysMmap, 0x1234, 0, scratchPadSize, unix.PROT_READ|unix.PROT_EXEC); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
