package types

// Libc is an implementation of the C library.
type Libc uint8

// The implementations.
const (
	UnknownLibc Libc = iota
	Glibc
	Musl
)
