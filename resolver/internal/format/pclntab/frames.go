package pclntab

import "probescript/internal/addr"

// FrameSizes calls visit for each range of the function's code, in order, with its FrameSize.
func (f Func) FrameSizes(visit func(addr.Range, int64)) error {
	return f.walk(f.sizes, func(r addr.Range, size int32) bool {
		visit(r, int64(size))
		return true
	})
}
