package vm

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// conversion is one "%..." of a format (C17 §7.21.6.1).
type conversion struct {
	flags     string
	width     int
	precision int // -1 when there is none
	verb      byte
}

// appendFormat formats the running builtin's arguments. With nilOK, as for
// printf, nil prints as "nil" under any verb.
func appendFormat(L *lua.LState, out []byte, nilOK bool) []byte {
	format := checkString(L, 1)
	for n := 2; ; {
		text, rest, found := strings.Cut(format, "%")
		out = append(out, text...)
		if !found {
			return out
		}
		format, found = strings.CutPrefix(rest, "%")
		if found {
			out = append(out, '%')
			continue
		}
		var c conversion
		c, format = parseConversion(L, rest)
		if n > L.GetTop() {
			argError(L, n, "no value")
		}
		if nilOK && isNil(L.Get(n)) {
			out = c.pad(out, "", "nil", false)
		} else {
			out = c.append(L, out, n)
		}
		n++
	}
}

func parseConversion(L *lua.LState, format string) (c conversion, rest string) {
	rest = format
	take := func(set string) string {
		taken := rest[:len(rest)-len(strings.TrimLeft(rest, set))]
		rest = rest[len(taken):]
		return taken
	}
	number := func() (n int) {
		digits := take("0123456789")
		if len(digits) > 3 {
			L.RaiseError("invalid format (width or precision too long)")
		}
		for _, digit := range digits {
			n = n*10 + int(digit-'0')
		}
		return n
	}
	c.flags, c.precision = take("-+ #0"), -1
	c.width = number()
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		c.precision = number()
	}
	take("hlLjzt") // every integer has 64 bits
	if rest == "" || strings.IndexByte("cdiouxXpeEfgGqs", rest[0]) < 0 {
		L.RaiseError("invalid option '%%%s' to 'format'", rest[:min(1, len(rest))])
	}
	c.verb = rest[0]
	return c, rest[1:]
}

func (c conversion) has(flag byte) bool { return strings.IndexByte(c.flags, flag) >= 0 }

func (c conversion) append(L *lua.LState, out []byte, n int) []byte {
	switch c.verb {
	case 'c':
		return c.pad(out, "", string([]byte{byte(checkBits(L, n))}), false)
	case 'd', 'i':
		w := checkInteger(L, n)
		return c.integer(out, c.sign(w.negative), w.magnitude, 10)
	case 'u':
		return c.integer(out, "", checkBits(L, n), 10)
	case 'o':
		return c.integer(out, "", checkBits(L, n), 8)
	case 'p':
		return c.integer(out, "0x", checkBits(L, n), 16)
	case 'x', 'X':
		x, prefix := checkBits(L, n), ""
		if c.has('#') && x != 0 {
			prefix = "0" + string(c.verb)
		}
		return c.integer(out, prefix, x, 16)
	case 'q':
		return append(append(append(out, '"'), quoting.Replace(checkString(L, n))...), '"')
	case 's':
		if isNil(L.Get(n)) {
			argTypeError(L, n, "string")
		}
		text := ToString(L, L.Get(n))
		if c.precision >= 0 {
			text = text[:min(c.precision, len(text))]
		}
		return c.pad(out, "", text, false)
	}
	return c.float(out, checkNumber(L, n))
}

var quoting = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)

func (c conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.has('+'):
		return "+"
	case c.has(' '):
		return " "
	}
	return ""
}

func (c conversion) integer(out []byte, prefix string, x uint64, base int) []byte {
	digits := strconv.FormatUint(x, base)
	if x == 0 && c.precision == 0 {
		digits = ""
	}
	digits = strings.Repeat("0", max(c.precision-len(digits), 0)) + digits
	if base == 8 && c.has('#') && !strings.HasPrefix(digits, "0") {
		prefix = "0"
	}
	if c.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	return c.pad(out, prefix, digits, c.precision < 0)
}

func (c conversion) float(out []byte, number lua.LValue) []byte {
	if c.precision < 0 {
		c.precision = 6
	}
	f, _ := ToFloat(number)
	w, isWide := number.(wide)
	finite := !math.IsInf(f, 0) && !math.IsNaN(f)
	var digits string
	switch {
	case !finite:
		digits = nonFinite(f)
	case isWide && c.verb == 'f':
		digits = strconv.FormatUint(w.magnitude, 10) + strconv.FormatFloat(0, 'f', c.precision, 64)[1:]
	case c.has('#'):
		digits = fmt.Sprintf("%#.*"+string(c.verb), c.precision, math.Abs(f))
	default:
		digits = strconv.FormatFloat(math.Abs(f), c.verb, c.precision, 64)
	}
	if c.verb == 'E' || c.verb == 'G' {
		digits = strings.ToUpper(digits)
	}
	return c.pad(out, c.sign(math.Signbit(f)), digits, finite)
}

// pad counts bytes, as C does, where package fmt counts characters.
func (c conversion) pad(out []byte, prefix, body string, zerosOK bool) []byte {
	room := max(c.width-len(prefix)-len(body), 0)
	var before, between, after string
	switch {
	case c.has('-'):
		after = strings.Repeat(" ", room)
	case c.has('0') && zerosOK:
		between = strings.Repeat("0", room)
	default:
		before = strings.Repeat(" ", room)
	}
	for _, part := range [...]string{before, prefix, between, body, after} {
		out = append(out, part...)
	}
	return out
}
