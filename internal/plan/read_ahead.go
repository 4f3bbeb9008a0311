package plan

// To read a few hundred bytes costs hardly more than to read a word, and gives a key and its value as they were at one moment.
// So a Shared loop reads aligned windows of memory into a direct-mapped cache, which it empties when it starts. A window lies
// within one page.
const (
	// WindowSize is in bytes, and Windows counts them.
	WindowSize = 512
	Windows    = 8
	// MaxFromWindow is the longest capture of bytes that is served from a window.
	MaxFromWindow = 256
)

// ReadAhead says which reads go through the cache, in some part of a plan.
type ReadAhead uint8

const (
	// OfFound is those of the element that a Shared search has found. It holds wherever the others do not.
	OfFound ReadAhead = iota
	// OfElement adds those whose address takes no read. A pointer in an element may lead to a device's registers, whose
	// neighbours must be left alone.
	OfElement
	// OfLinks is all of them.
	OfLinks
)

// ReadAhead returns what holds for the loop's own expressions, and for what is taken at an element.
func (l *Loop) ReadAhead() (links, element ReadAhead) {
	if l.Shared {
		return OfLinks, OfElement
	}
	return OfFound, OfFound
}

// Covers reports whether a read at an address goes through the cache.
func (r ReadAhead) Covers(address Expr) bool {
	if r == OfLinks {
		return true
	}
	base, _ := SplitOffset(address)
	if find, ok := base.(Find); ok {
		return find.Loop.Shared
	}
	return r == OfElement && !Any(address, IsRead)
}

// CoversBytes reports whether a capture of bytes does. Its length must be fixed.
func (r ReadAhead) CoversBytes(c Capture) bool {
	return c.Kind == Bytes && c.Len == Expr(Const(c.Max)) && 0 < c.Max && c.Max <= MaxFromWindow && r.Covers(c.From)
}

// IsRead reports whether e is a Load, a Saved or a Find, whose result a back end may keep.
func IsRead(e Expr) bool {
	switch e.(type) {
	case Load, Saved, Find:
		return true
	}
	return false
}

// windows is the interpreter's cache.
type windows [Windows]struct {
	start uint64
	bytes []byte
}

// read fills p from the address at, which is past the null page. It reports false if no window can serve it.
func (w *windows) read(m Machine, at uint64, p []byte) bool {
	window, offset := &w[at/WindowSize%Windows], at%WindowSize
	if int(offset)+len(p) > WindowSize {
		return false
	}
	if window.start != at-offset {
		bytes := make([]byte, WindowSize)
		if _, fault := m.Read(at-offset, bytes); fault != OK {
			return false
		}
		window.start, window.bytes = at-offset, bytes
	}
	copy(p, window.bytes[offset:])
	return true
}
