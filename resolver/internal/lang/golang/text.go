package golang

import (
	"net"
	"strings"
	"time"

	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Formatters lists what x:text knows of the types of a program, which may be nil.
func Formatters(p Program) []lang.Formatter {
	if p == nil {
		return nil
	}
	return []lang.Formatter{func(x lang.Operand) lang.View { return text(p, x) }}
}

// text returns the view of x:text, or nil if x is not of a Go type that has a text. It follows a pointer to such a type.
//
// No code of the program is run, so each text is worked out here as the standard library does it. The rules are the same
// from Go 1.16 to 1.27.
func text(p Program, x lang.Operand) lang.View {
	if x.Type.Lang != types.Go {
		return nil
	}
	view := textOf(p, x)
	if view == nil && x.Type.Kind == types.Pointer {
		view = textOf(p, x.Pointee())
	}
	if view != nil && !p.Module().Known {
		return lang.Absent{Why: loc.Unsupported("how this release of Go prints %v is not known", x.Type)}
	}
	return view
}

func textOf(p Program, x lang.Operand) lang.View {
	name := x.Type.String()
	switch {
	case name == "time.Time":
		return timeText(x)
	case name == "time.Duration":
		return formatted(x, durationText)
	case name == "syscall.Errno":
		return formatted(x, errnoText)
	case name == "net.IP":
		return formatted(lang.Operand{Type: x.Type, Loc: x.Loc, View: lang.Text(x, "array", "len", nil)}, ipText)
	case isInterface(x.Type):
		return interfaceText(p, x)
	case x.Type.Kind == types.Int && strings.Contains(name, "."):
		return constantName(p.Module(), x)
	}
	return concreteText(p, x)
}

// formatted returns the view of a text that is made from one value, unless that is absent.
func formatted(x lang.Operand, format func(value.Value) value.Value) lang.View {
	return lang.Derived{Parts: []lang.Operand{x}, Compute: func(parts []value.Value) value.Value {
		if parts[0].Kind == value.KindAbsent {
			return parts[0]
		}
		return format(parts[0])
	}}
}

// timeText gives a time.Time in RFC 3339, in UTC. If the top bit of wall is set, its next 33 bits are the seconds since 1885.
// Otherwise ext has the seconds since the year 1. The low 30 bits of wall are the nanoseconds.
func timeText(x lang.Operand) lang.View {
	const nanosecondBits, from1To1970, from1885To1970 = 30, 62135596800, 2682288000
	wall, hasWall := x.Type.Field("wall")
	ext, hasExt := x.Type.Field("ext")
	if !hasWall || !hasExt {
		return unknownLayout(x.Type)
	}
	return lang.Derived{Parts: []lang.Operand{x.Field(wall), x.Field(ext)}, Compute: func(parts []value.Value) value.Value {
		wall, ext := parts[0], parts[1]
		seconds, nanoseconds := int64(ext.Bits)-from1To1970, int64(wall.Bits&(1<<nanosecondBits-1))
		switch {
		case wall.Kind == value.KindAbsent:
			return wall
		case nanoseconds >= int64(time.Second):
			return value.Value{Why: value.Reason{Code: value.CodeUnreadable, Sentence: "it is not a valid time"}}
		case wall.Bits>>63 != 0:
			seconds = int64(wall.Bits<<1>>(nanosecondBits+1)) - from1885To1970
		case ext.Kind == value.KindAbsent:
			return ext
		}
		return literal(time.Unix(seconds, nanoseconds).UTC().Format(time.RFC3339Nano))
	}}
}

// ipText formats the bytes of a net.IP.
func ipText(bytes value.Value) value.Value {
	if bytes.Why.Code != "" {
		return value.Value{Why: bytes.Why}
	}
	return literal(net.IP(bytes.Text).String())
}

// constantName shows a named integer as an enum whose enumerators are its type's constants.
func constantName(m Module, x lang.Operand) lang.View {
	enum := *x.Type
	if enum.Enumerators = m.Constants(x.Type); len(enum.Enumerators) == 0 {
		return lang.Absent{Why: loc.Unsupported("no debug information lists constants of %v", x.Type)}
	}
	x.Type = &enum
	return lang.Wrapper{Inner: x}
}

func literal(text string) value.Value { return value.Value{Kind: value.KindString, Text: text} }
