package libc

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"

	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// Errno is the type of errno. It is an int, which errno:text tells from others by this pointer.
var Errno = types.Integer(4, true).Renamed("int")

// kernelNames are the kernel's own names for the numbers that have several.
var kernelNames = map[unix.Errno]string{unix.EOPNOTSUPP: "EOPNOTSUPP", unix.EBADMSG: "EBADMSG", unix.EUCLEAN: "EUCLEAN", unix.EDEADLK: "EDEADLK"}

// errnoName formats errno as its macro, or as its digits if it has none.
func errnoName(x lang.Operand) lang.View {
	if x.Type != Errno {
		return nil
	}
	return lang.Derived{Parts: []lang.Operand{x}, Compute: func(parts []value.Value) value.Value {
		n := parts[0]
		if n.Kind == value.KindAbsent {
			return n
		}
		errno := unix.Errno(n.Bits)
		return text(cmp.Or(kernelNames[errno], unix.ErrnoName(errno), strconv.FormatInt(int64(n.Bits), 10)))
	}}
}

func text(s string) value.Value { return value.Value{Kind: value.KindString, Text: s} }
