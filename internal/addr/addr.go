// Package addr gives each kind of address its own type, so that mixing them up does not compile.
package addr

import "fmt"

// Link is an address as the linker assigned it. Symbols and DWARF speak in these.
type Link uint64

// Offset is a position in a file. The kernel places uprobes by these.
type Offset uint64

// Runtime is an address in a running process: a Link plus the file's load bias.
type Runtime uint64

// InSymbol is a distance from the start of a symbol, as in vfs_read+90.
type InSymbol uint64

// Plus returns the address that lies off bytes into the symbol at a.
func (a Link) Plus(off InSymbol) Link { return a + Link(off) }

// From returns how far a lies into the symbol that begins at start.
func (a Link) From(start Link) InSymbol { return InSymbol(a - start) }

func (a Link) String() string     { return fmt.Sprintf("%#x", uint64(a)) }
func (a Offset) String() string   { return fmt.Sprintf("%#x", uint64(a)) }
func (a Runtime) String() string  { return fmt.Sprintf("%#x", uint64(a)) }
func (a InSymbol) String() string { return fmt.Sprintf("%#x", uint64(a)) }

// Range is the addresses from Low up to, but without, High.
type Range struct{ Low, High Link }

// Contains reports whether a lies in r.
func (r Range) Contains(a Link) bool { return r.Low <= a && a < r.High }
