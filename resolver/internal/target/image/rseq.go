package image

import (
	"encoding/binary"

	"probescript/internal/addr"
)

// InRestartableSequence reports whether an address lies in a critical section of rseq(2). The kernel restarts the
// section only if it finds the thread inside it, but a probed instruction is executed at another address.
func (img *Image) InRestartableSequence(at addr.Link) bool {
	const size, startIP, postCommitOffset = 32, 8, 16 // of struct rseq_cs
	table := img.SectionHeader("__rseq_cs")
	for i := uint64(0); table != nil && i < table.Size/size; i++ {
		entry := table.Addr + addr.Link(i*size)
		length := img.Bytes(entry+postCommitOffset, 8)
		if len(length) < 8 {
			break
		}
		if uint64(at-img.pointer(entry+startIP)) < binary.LittleEndian.Uint64(length) {
			return true
		}
	}
	return false
}
