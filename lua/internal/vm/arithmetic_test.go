package vm

import (
	"flag"
	"fmt"
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

var bigTwo64 = new(big.Int).Lsh(big.NewInt(1), 64)

func fits(n *big.Int) bool { return n.CmpAbs(bigTwo64) < 0 }

// integers draws from around the powers of two, where the forms change, and from anywhere.
var integers = rapid.Custom(func(t *rapid.T) *big.Int {
	magnitude := rapid.Uint64().Draw(t, "magnitude")
	if shift := rapid.SampledFrom([]int{-1, -1, 0, 12, 27, 52, 53, 63, 64}).Draw(t, "shift"); shift >= 0 {
		magnitude = uint64(1)<<shift + magnitude%5 - 2
	}
	n := new(big.Int).SetUint64(magnitude)
	if rapid.Bool().Draw(t, "negative") {
		n.Neg(n)
	}
	return n
})

func TestIntegersAgreeWithBig(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1500"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	m := newMachine(t)
	rapid.Check(t, func(t *rapid.T) {
		a, b := integers.Draw(t, "a"), integers.Draw(t, "b")
		z := func() *big.Int { return new(big.Int) }
		x, y := z().Mod(a, bigTwo64), z().Mod(b, bigTwo64)
		want := map[string]any{
			"a + b": z().Add(a, b), "a - b": z().Sub(a, b), "a * b": z().Mul(a, b), "-a": z().Neg(a),
			"math.abs(a)": z().Abs(a), "math.floor(a)": a, "tonumber(a .. '')": a, "tonumber(hex(a))": x,
			"a < b": a.Cmp(b) < 0, "a >= b": a.Cmp(b) >= 0, "a == b": a.Cmp(b) == 0, "math.max(a, b) == a": a.Cmp(b) >= 0,
			"({[a] = true})[b] or false": a.Cmp(b) == 0, "a < 2^64 and a > -2^64": true, "type(a)": "number",
			"bit.band(a, b)": z().And(x, y), "bit.bxor(a, b)": z().Xor(x, y), "bit.rshift(a, 7)": z().Rsh(x, 7),
			"('%d %x %u'):format(a, a, b)": fmt.Sprintf("%d %x %d", a, x, y),
		}
		if b.Sign() != 0 {
			floor := z().Div(z().Mul(a, big.NewInt(int64(b.Sign()))), z().Abs(b))
			want["a % b"], want["math.floor(a / b)"] = z().Sub(a, z().Mul(floor, b)), floor
			want["math.fmod(a, b)"] = z().Rem(a, b)
		}
		for expression, value := range want {
			source := fmt.Sprintf("local a, b = %d, %#x; local r = %s; ", a, b, expression)
			text := fmt.Sprint(value)
			if n, ok := value.(*big.Int); ok {
				if !fits(n) {
					continue
				}
				source += fmt.Sprintf("assert(r == %d); r = r + 0; ", n) // + 0 drops a zero's sign
			}
			if got, err := m.run("t.lua", source+"io.write(tostring(r))"); got != text || err != nil {
				t.Fatalf("%s gave %s, %v; want %s", source, got, err, text)
			}
		}
	})
}

func TestWideIntegers(t *testing.T) {
	m := newMachine(t)
	for source, want := range map[string]string{
		"print(2^53 + 1, 2^63, 3^40, 1e15, 2^64)":                                                                   "9007199254740993\t9223372036854775808\t12157665459056928801\t1000000000000000\t1.844674407371e+19\n",
		"for i = 2^53 - 1, 2^53 + 1 do io.write(i % 10, ' ') end":                                                   "1 2 3 ",
		"t = {2^60 + 1, 5, -2^60, 2^60}; table.sort(t); print(table.concat(t, ' '))":                                "-1152921504606846976 5 1152921504606846976 1152921504606846977\n",
		"print(hex(31), hex(-1), hex(nil), bit.tohex(255, -4), bit.arshift(-8, 1), bit.lshift(1, 64), bit.bnot(0))": "0x1f\t0xffffffffffffffff\tnil\t00FF\t-4\t0\t18446744073709551615\n",
		"printf('%lld %lx %5d|%s %.1f', 2^53 + 1, 255, nil, nil, 2^53 + 1)":                                         "9007199254740993 ff   nil|nil 9007199254740993.0",
	} {
		m.expect(t, source, want)
	}
}
