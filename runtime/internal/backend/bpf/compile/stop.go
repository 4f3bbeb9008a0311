package compile

import (
	"cmp"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// A program that stops a process also enters that in a hash, from which the reader deletes it after the SIGCONT. If the reader is
// killed, the hash tells another process what is left to do.

// Stop is a hit of a plan that has stopped its process. It is the beginning of a Header.
type Stop struct {
	Point, CPU uint32
	PID        int32
}

// MaxWaiting bounds the entries of such a hash. Their values are one byte, which means nothing.
const MaxWaiting = 1024

// Stops is the hash of each Stop.
var Stops = MapSpec{"ps_stops", ebpf.Hash, uint32(unsafe.Sizeof(Stop{})), 1, MaxWaiting, 0}

// stopProcess stops the process of a plan whose record has been sent.
func (c *compiler) stopProcess() {
	stops, err := c.env.Map(Stops)
	if c.err = cmp.Or(c.err, err); err != nil {
		return
	}
	c.point(asm.R2, c.header)
	c.insertKey(stops)
	c.sendStop()
}

// insertKey enters the key that R2 points at, and leaves 0 in R0 if there was room.
func (c *compiler) insertKey(hash *ebpf.Map) {
	c.emit(asm.LoadMapPtr(asm.R1, hash.FD()), asm.Mov.Reg(asm.R3, asm.R2), asm.Mov.Imm(asm.R4, unix.BPF_ANY), asm.FnMapUpdateElem.Call())
}

func (c *compiler) sendStop() {
	c.emit(asm.Mov.Imm(asm.R1, int32(unix.SIGSTOP)), asm.FnSendSignal.Call())
}
