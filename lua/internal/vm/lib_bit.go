package vm

import (
	"fmt"
	"math/bits"
	"strconv"

	lua "github.com/yuin/gopher-lua"
)

// openBit gives LuaJIT's names, on 64 bits. Operands are taken modulo 2^64.
// Results are unsigned, except those of arshift and tobit.
func (v *VM) openBit() {
	v.define("bit", map[string]lua.LGFunction{
		"band":    folding(func(a, b uint64) uint64 { return a & b }),
		"bor":     folding(func(a, b uint64) uint64 { return a | b }),
		"bxor":    folding(func(a, b uint64) uint64 { return a ^ b }),
		"lshift":  shifting(func(x uint64, n int) lua.LValue { return Uint(x << n) }),
		"rshift":  shifting(func(x uint64, n int) lua.LValue { return Uint(x >> n) }),
		"arshift": shifting(func(x uint64, n int) lua.LValue { return Int(int64(x) >> n) }),
		"rol":     shifting(func(x uint64, n int) lua.LValue { return Uint(bits.RotateLeft64(x, n)) }),
		"ror":     shifting(func(x uint64, n int) lua.LValue { return Uint(bits.RotateLeft64(x, -n)) }),
		"bnot":    func(L *lua.LState) int { return results(L, Uint(^checkBits(L, 1))) },
		"bswap":   func(L *lua.LState) int { return results(L, Uint(bits.ReverseBytes64(checkBits(L, 1)))) },
		"tobit":   func(L *lua.LState) int { return results(L, Int(int64(checkBits(L, 1)))) },
		"tohex":   bitToHex,
	})
	v.L.Register("hex", func(L *lua.LState) int {
		if isNil(checkAny(L, 1)) { // a value that could not be read stays nil
			return results(L, lua.LNil)
		}
		return results(L, lua.LString("0x"+strconv.FormatUint(checkBits(L, 1), 16)))
	})
}

func checkBits(L *lua.LState, n int) uint64 { return checkInteger(L, n).bits() }

func folding(combine func(a, b uint64) uint64) lua.LGFunction {
	return func(L *lua.LState) int {
		x := checkBits(L, 1)
		for n := 2; n <= L.GetTop(); n++ {
			x = combine(x, checkBits(L, n))
		}
		return results(L, Uint(x))
	}
}

func shifting(shift func(x uint64, n int) lua.LValue) lua.LGFunction {
	return func(L *lua.LState) int {
		x, n := checkBits(L, 1), checkInt(L, 2)
		if n < 0 {
			argError(L, 2, "negative count")
		}
		return results(L, shift(x, n))
	}
}

// bitToHex gives the last n digits, in capitals when n is negative.
func bitToHex(L *lua.LState) int {
	const digits = 16
	format, n := "%016x", optInt(L, 2, digits)
	if n < 0 {
		format, n = "%016X", -n
	}
	return results(L, lua.LString(fmt.Sprintf(format, checkBits(L, 1))[digits-min(n, digits):]))
}
