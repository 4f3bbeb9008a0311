package tls

import (
	"bytes"
	"encoding/binary"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/loc"
)

// Errno returns the address of errno. glibc has a thread-local symbol for it, even when stripped. musl keeps it in the
// thread's control block.
func (m Module) Errno() (plan.Expr, error) {
	if err := m.supported(); err != nil {
		return nil, err
	}
	if offset, ok := m.glibcErrno(); ok {
		return m.Own(offset)
	}
	libc, err := m.libc()
	if err != nil {
		return nil, err
	}
	if offset, ok := libc.glibcErrno(); ok {
		return libc.Own(offset)
	}
	if offset, ok := libc.muslErrno(); ok {
		return plan.Plus(confirmed(libc, m.threadPointer()), offset), nil
	}
	return nil, loc.Unsupported("no symbol of %s says where errno is", libc.Image.Name)
}

// glibcErrno returns the offset of errno in the module's block, if it defines that.
func (m Module) glibcErrno() (uint64, bool) {
	for _, s := range m.Image.Symbols() {
		if s.Name == "errno" && s.Kind == elffile.TLS && s.Size == 4 {
			return uint64(s.Addr), true
		}
	}
	return 0, false
}

// muslErrno returns the distance from the thread pointer to errno, if the module holds musl.
//
// Heuristic: musl by its code. musl has no symbol that names it or its layout. Its __errno_location moves the thread pointer
// by a small constant into the control block, which lies above it on x86-64 and below it on arm64. A C library that keeps
// errno in thread-local storage goes the other way.
func (m Module) muslErrno() (int64, bool) {
	at, ok := function(m.Image, errnoLocation)
	switch {
	case !ok:
		return 0, false
	case m.Image.CPU == arch.ARM64:
		return muslErrnoARM64(m.Image.Bytes(at, 16))
	}
	return muslErrnoAMD64(m.Image.Bytes(at, 32))
}

func muslErrnoAMD64(code []byte) (int64, bool) {
	const endbr, loadSelf, addByte, ret = "\xf3\x0f\x1e\xfa", "\x64\x48\x8b\x04\x25\x00\x00\x00\x00", "\x48\x83\xc0", 0xc3
	rest, ok := bytes.CutPrefix(bytes.TrimPrefix(code, []byte(endbr)), []byte(loadSelf+addByte))
	if !ok || len(rest) < 2 || int8(rest[0]) <= 0 || rest[1] != ret {
		return 0, false
	}
	return int64(rest[0]), true
}

func muslErrnoARM64(code []byte) (int64, bool) {
	const bti, readThreadPointer, ret = "\x5f\x24\x03\xd5", "\x40\xd0\x3b\xd5", "\xc0\x03\x5f\xd6"
	const subtract, immediate = 0xd1000000, 0xfff << 10 // sub x0, x0, #immediate
	rest, ok := bytes.CutPrefix(bytes.TrimPrefix(code, []byte(bti)), []byte(readThreadPointer))
	if !ok || len(rest) < 8 || string(rest[4:8]) != ret {
		return 0, false
	}
	in := binary.LittleEndian.Uint32(rest)
	return -int64(in & immediate >> 10), in&^immediate == subtract
}
