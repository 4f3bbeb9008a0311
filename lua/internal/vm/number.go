package vm

import (
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	two53 = 1 << 53
	two64 = 1 << 64
)

// wide is an integer as a sign and a magnitude. As a Lua value it stands for
// exactly the numbers whose magnitude is in [2^53, 2^64), and lua.LNumber for
// all others. Each number thus has one form, and == compares and keys by value.
type wide struct {
	magnitude uint64
	negative  bool
}

func (wide) Type() lua.LValueType { return lua.LTNumber }

func (w wide) String() string {
	if w.negative {
		return "-" + strconv.FormatUint(w.magnitude, 10)
	}
	return strconv.FormatUint(w.magnitude, 10)
}

func (w wide) float() float64 {
	if w.negative {
		return -float64(w.magnitude)
	}
	return float64(w.magnitude)
}

// bits returns w modulo 2^64.
func (w wide) bits() uint64 {
	if w.negative {
		return -w.magnitude
	}
	return w.magnitude
}

// value returns the one Lua form of w.
func (w wide) value() lua.LValue {
	switch {
	case w.magnitude >= two53:
		return w
	case w.magnitude == 0, !w.negative && w.magnitude < uint64(len(smallNumbers)):
		return smallNumbers[w.magnitude]
	}
	return lua.LNumber(w.float())
}

// smallNumbers spares the commonest numbers an allocation.
var smallNumbers = func() (numbers [1024]lua.LValue) {
	for i := range numbers {
		numbers[i] = lua.LNumber(i)
	}
	return numbers
}()

// Int returns n as an exact Lua number. Its Type is lua.LTNumber, but from 2^53
// up it is not a lua.LNumber: read numbers with ToBits, ToFloat and ToString.
func Int(n int64) lua.LValue {
	if n < 0 {
		return wide{-uint64(n), true}.value()
	}
	return Uint(uint64(n))
}

// Uint returns n as an exact Lua number. See Int.
func Uint(n uint64) lua.LValue { return wide{magnitude: n}.value() }

// Float returns f as a Lua number. Unlike lua.LNumber(f), the result equals the
// Int or Uint of the same value from 2^53 up too.
func Float(f float64) lua.LValue {
	if m := math.Abs(f); m >= two53 && m < two64 {
		return wide{uint64(m), f < 0}
	}
	return lua.LNumber(f)
}

// ToBits returns the 64-bit two's complement of an integer from -2^63 to
// 2^64-1. It reports false for any other value, strings included.
func ToBits(value lua.LValue) (uint64, bool) {
	w, ok := toInteger(value)
	if !ok || w.negative && w.magnitude > 1<<63 {
		return 0, false
	}
	return w.bits(), true
}

// ToFloat returns the double nearest to a number. It reports false for any
// other value, strings included.
func ToFloat(value lua.LValue) (float64, bool) {
	switch n := value.(type) {
	case lua.LNumber:
		return float64(n), true
	case wide:
		return n.float(), true
	}
	return 0, false
}

// toInteger reports false unless value is an integer of magnitude under 2^64.
func toInteger(value lua.LValue) (wide, bool) {
	switch n := value.(type) {
	case wide:
		return n, true
	case lua.LNumber:
		if m := math.Abs(float64(n)); m < two64 && m == math.Trunc(m) {
			return wide{uint64(m), n < 0}, true
		}
	}
	return wide{}, false
}

// toNumber converts as Lua's arithmetic does (manual §2.2.1).
func toNumber(value lua.LValue) (lua.LValue, bool) {
	switch n := value.(type) {
	case lua.LNumber, wide:
		return value, true
	case lua.LString:
		return parseNumber(string(n))
	}
	return nil, false
}

const spaces = " \t\n\v\f\r"

// parseNumber reads what C's strtod reads, and keeps integers exact.
func parseNumber(text string) (lua.LValue, bool) {
	text = strings.Trim(text, spaces)
	digits, negative := cutSign(text)
	base := 10
	if rest, ok := cutHexPrefix(digits); ok {
		digits, base = rest, 16
	}
	if m, err := strconv.ParseUint(digits, base, 64); err == nil && m != 0 {
		return wide{m, negative}.value(), true
	}
	if base == 16 && !strings.ContainsAny(digits, "pP") {
		text += "p0"
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil && !math.IsInf(f, 0) || strings.Contains(text, "_") {
		return nil, false
	}
	return Float(f), true
}

func cutSign(text string) (rest string, negative bool) {
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return rest, true
	}
	return strings.TrimPrefix(text, "+"), false
}

func cutHexPrefix(text string) (string, bool) {
	if rest, ok := strings.CutPrefix(text, "0x"); ok {
		return rest, true
	}
	return strings.CutPrefix(text, "0X")
}

// appendText appends a string, or a number as %.14g but with integers exact. It
// reports false for any other value.
func appendText(out []byte, value lua.LValue) ([]byte, bool) {
	switch n := value.(type) {
	case lua.LString:
		return append(out, n...), true
	case lua.LNumber, wide:
		f, _ := ToFloat(n)
		if w, ok := toInteger(n); ok {
			if math.Signbit(f) {
				out = append(out, '-')
			}
			return strconv.AppendUint(out, w.magnitude, 10), true
		}
		if math.IsInf(f, 0) || math.IsNaN(f) {
			if math.Signbit(f) {
				out = append(out, '-')
			}
			return append(out, nonFinite(f)...), true
		}
		return strconv.AppendFloat(out, f, 'g', 14, 64), true
	}
	return out, false
}

func nonFinite(f float64) string {
	if math.IsNaN(f) {
		return "nan"
	}
	return "inf"
}

// toText converts as Lua's concatenation does (manual §2.2.1).
func toText(value lua.LValue) (string, bool) {
	if s, ok := value.(lua.LString); ok {
		return string(s), true
	}
	var room [32]byte
	text, ok := appendText(room[:0], value)
	return string(text), ok
}

// ToString is Lua's tostring: numbers print as %.14g, but integers exactly. A
// __tostring metamethod runs on L, and may raise a Lua error.
func ToString(L *lua.LState, value lua.LValue) string {
	if text, ok := toText(value); ok {
		return text
	}
	text, ok := toText(L.ToStringMeta(value))
	if !ok {
		L.RaiseError("'__tostring' must return a string")
	}
	return text
}
