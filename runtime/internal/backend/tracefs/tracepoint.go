package tracefs

import (
	"strings"
	"syscall"

	"probescript/internal/plan"
)

// payloadAt is where a tracepoint's record seems to lie. No memory has that address.
const payloadAt = 0x5ada << 48

func isTracepoint(source plan.Source) bool {
	_, is := source.(plan.Tracepoint)
	return is
}

// isSystemCall reports whether a source is a tracepoint that fires only in a thread that has its own perf events. Others may
// fire in one that is exiting, after the kernel has taken those from it.
func isSystemCall(source plan.Source) bool {
	name, _ := source.(plan.Tracepoint)
	return hidesCallers(source) || strings.HasPrefix(string(name), "raw_syscalls:")
}

// hidesCallers reports whether perf is given the program's registers at a source, and so sees no kernel stack.
func hidesCallers(source plan.Source) bool {
	name, _ := source.(plan.Tracepoint)
	return strings.HasPrefix(string(name), "syscalls:")
}

// inPayload reports whether an address, whenever it has a value, is counted from a tracepoint's record.
func inPayload(address plan.Expr) bool {
	switch e := address.(type) {
	case plan.Payload, plan.Fail:
		return true
	case plan.NonNull:
		return inPayload(e.X)
	case plan.Select:
		return inPayload(e.Then) && inPayload(e.Else)
	case plan.Binary:
		return e.Op == plan.Add && (inPayload(e.X) || inPayload(e.Y))
	}
	return false
}

// Payload implements plan.KernelMachine.
func (m *machine) Payload() (uint64, plan.Fault) {
	if !isTracepoint(m.layout.at.Source) {
		return 0, plan.Unsupported
	}
	return payloadAt, plan.OK
}

// readPayload is Read at a tracepoint. The record is all that there is: an event probe could follow its pointers, but
// writes to no perf ring.
func (m *machine) readPayload(at uint64, p []byte) (int, plan.Fault) {
	raw := m.sample.Raw
	if n := copy(p, raw[min(at-payloadAt, uint64(len(raw))):]); n < len(p) {
		return n, plan.Unsupported
	}
	return len(p), plan.OK
}

// inFirstNamespace reports whether this process numbers threads as the kernel's own records do.
func inFirstNamespace() bool {
	const firstInode = 0xeffffffc // PROC_PID_INIT_INO
	var ns syscall.Stat_t
	return syscall.Stat("/proc/self/ns/pid", &ns) == nil && ns.Ino == firstInode
}
