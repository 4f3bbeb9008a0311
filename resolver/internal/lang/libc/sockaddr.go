package libc

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// The address families, and how many bytes an address of each takes, without its padding.
const (
	familyUnix, familyIPv4, familyIPv6       = 1, 2, 10
	sizeFamily, sizeUnix, sizeIPv4, sizeIPv6 = 2, 110, 8, 28
)

var sockaddr = func() *types.Type {
	t := types.StructOf("struct sockaddr", 16,
		types.Member{Name: "sa_family", Type: types.Integer(2, false)},
		types.Member{Name: "sa_data", Type: types.ArrayOf(lang.Byte, 14), Bit: 16})
	t.Tag = "sockaddr"
	return t
}()

func isSockaddr(t *types.Type) bool {
	switch t.Tag[strings.LastIndexByte(t.Tag, ':')+1:] {
	case "sockaddr", "sockaddr_storage", "sockaddr_in", "sockaddr_in6", "sockaddr_un":
		return t.Kind == types.Struct
	}
	return false
}

// socketAddress formats a struct sockaddr, one of its relatives, or a pointer to one. The family in its first bytes says
// what follows. A pointer may lead to more than its type holds, but a struct is not read past its end.
func socketAddress(x lang.Operand) lang.View {
	if m, ok := x.Type.Field("__sockaddr__"); ok && x.Type.Union { // glibc's __SOCKADDR_ARG, the parameter of connect and the like
		x = x.Field(m)
	}
	room := x.Type.Size
	if x.Type.Kind == types.Pointer {
		x, room = x.Pointee(), sizeUnix
	}
	if !isSockaddr(x.Type) {
		return nil
	}
	family, why := x.Loc.Word(8*sizeFamily, false)
	if why != nil {
		return lang.Absent{Why: why}
	}
	s := lang.Sequence{First: x.Loc, Elem: lang.Byte, Text: true, Length: plan.Const(sizeFamily)}
	if _, inMemory := x.Loc.Address(); !inMemory {
		room = min(room, x.Type.Size)
	}
	for _, known := range []struct{ family, size int64 }{{familyUnix, sizeUnix}, {familyIPv6, sizeIPv6}, {familyIPv4, sizeIPv4}} {
		if known.size <= room {
			s.Length = plan.If(plan.Combine(plan.Eq, family, plan.Const(known.family)), plan.Const(known.size), s.Length)
		}
	}
	x.Slice = &s
	return lang.Derived{Parts: []lang.Operand{x}, Compute: func(parts []value.Value) value.Value {
		if parts[0].Why.Code != "" {
			return value.Value{Why: parts[0].Why}
		}
		return formatSockaddr([]byte(parts[0].Text))
	}}
}

func formatSockaddr(data []byte) value.Value {
	switch family := binary.LittleEndian.Uint16(data); {
	case family == familyIPv4 && len(data) >= sizeIPv4:
		return text(netip.AddrPortFrom(netip.AddrFrom4([4]byte(data[4:])), binary.BigEndian.Uint16(data[2:])).String())
	case family == familyIPv6 && len(data) >= sizeIPv6:
		ip := netip.AddrFrom16([16]byte(data[8:]))
		if scope := binary.LittleEndian.Uint32(data[24:]); scope != 0 {
			ip = ip.WithZone(strconv.FormatUint(uint64(scope), 10))
		}
		return text(netip.AddrPortFrom(ip, binary.BigEndian.Uint16(data[2:])).String())
	case family == familyUnix && len(data) >= sizeUnix:
		return formatUnixPath(string(data[sizeFamily:]))
	case family == familyIPv4 || family == familyIPv6 || family == familyUnix:
		return unsupported("an address of the family %d is larger than this struct; use a pointer to it", family)
	default:
		return unsupported("its address family is %d, and not IPv4, IPv6 or Unix", family)
	}
}

// formatUnixPath formats sun_path.
//
// Heuristic: abstract names. One starts with a NUL, and only the length that goes with the address says where it ends. It
// is shown after an @, as ss does, if nothing but zeros follows its first run of other bytes.
func formatUnixPath(path string) value.Value {
	name, abstract := strings.CutPrefix(path, "\x00")
	name, rest, _ := strings.Cut(name, "\x00")
	switch {
	case abstract && strings.Trim(rest, "\x00") != "":
		return unsupported("it is an abstract or unnamed Unix address, which does not hold its length")
	case abstract && name != "":
		return text("@" + name)
	}
	return text(name)
}

func unsupported(format string, args ...any) value.Value {
	return value.Value{Why: value.Reason(loc.Unsupported(format, args...))}
}
