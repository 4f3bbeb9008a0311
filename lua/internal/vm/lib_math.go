package vm

import (
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

func (v *VM) openMath() {
	source := rand.NewPCG(0, 0)
	random := rand.New(source)
	functions := map[string]lua.LGFunction{
		"abs":    mathAbs,
		"fmod":   mathFmod,
		"mod":    mathFmod,
		"ceil":   rounding(math.Ceil),
		"floor":  rounding(math.Floor),
		"max":    extreme(func(best, x lua.LValue) bool { return numberLess(false, best, x) }),
		"min":    extreme(func(best, x lua.LValue) bool { return numberLess(false, x, best) }),
		"random": func(L *lua.LState) int { return results(L, mathRandom(L, random)) },
		"randomseed": func(L *lua.LState) int {
			source.Seed(checkInteger(L, 1).bits(), 0)
			return 0
		},
		"pow": func(L *lua.LState) int {
			return results(L, arithmetic(lua.OP_POW, checkNumber(L, 1), checkNumber(L, 2)))
		},
		"atan2": func(L *lua.LState) int {
			return results(L, Float(math.Atan2(checkFloat(L, 1), checkFloat(L, 2))))
		},
		"ldexp": func(L *lua.LState) int {
			return results(L, Float(math.Ldexp(checkFloat(L, 1), checkInt(L, 2))))
		},
		"frexp": func(L *lua.LState) int {
			fraction, exponent := math.Frexp(checkFloat(L, 1))
			return results(L, Float(fraction), Int(int64(exponent)))
		},
		"modf": func(L *lua.LState) int {
			if f := checkFloat(L, 1); math.Abs(f) < two53 || math.IsNaN(f) {
				whole, fraction := math.Modf(f)
				return results(L, Float(whole), Float(fraction))
			}
			return results(L, checkNumber(L, 1), box(0))
		},
	}
	for name, f := range map[string]func(float64) float64{
		"acos": math.Acos, "asin": math.Asin, "atan": math.Atan, "cos": math.Cos, "cosh": math.Cosh,
		"exp": math.Exp, "log": math.Log, "log10": log10, "sin": math.Sin, "sinh": math.Sinh,
		"sqrt": math.Sqrt, "tan": math.Tan, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		functions[name] = func(L *lua.LState) int { return results(L, Float(f(checkFloat(L, 1)))) }
	}
	v.define("math", functions)
	v.library("math").RawSetString("huge", lua.LNumber(math.Inf(1)))
}

// log10 is exact for powers of ten, as C's is and Go's is not.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Pow(10, whole) == x {
		return whole
	}
	return y
}

func mathAbs(L *lua.LState) int {
	if w, ok := checkNumber(L, 1).(wide); ok {
		return results(L, Uint(w.magnitude))
	}
	return results(L, Float(math.Abs(checkFloat(L, 1))))
}

func mathFmod(L *lua.LState) int {
	a, aOK := toInteger(checkNumber(L, 1))
	b, bOK := toInteger(checkNumber(L, 2))
	if aOK && bOK && b.magnitude != 0 {
		return results(L, wide{a.magnitude % b.magnitude, a.negative}.value())
	}
	return results(L, Float(math.Mod(checkFloat(L, 1), checkFloat(L, 2))))
}

func rounding(round func(float64) float64) lua.LGFunction {
	return func(L *lua.LState) int {
		number := checkNumber(L, 1)
		if f, ok := number.(lua.LNumber); ok {
			number = Float(round(float64(f)))
		}
		return results(L, number)
	}
}

func extreme(isBeaten func(best, x lua.LValue) bool) lua.LGFunction {
	return func(L *lua.LState) int {
		best := checkNumber(L, 1)
		for n := 2; n <= L.GetTop(); n++ {
			if x := checkNumber(L, n); isBeaten(best, x) {
				best = x
			}
		}
		return results(L, best)
	}
}

func mathRandom(L *lua.LState, random *rand.Rand) lua.LValue {
	count, low := L.GetTop(), 1
	switch count {
	case 0:
		return Float(random.Float64())
	case 1:
	case 2:
		low = checkInt(L, 1)
	default:
		L.RaiseError("wrong number of arguments")
	}
	high := checkInt(L, count)
	if high < low {
		argError(L, count, "interval is empty")
	}
	return Int(int64(low + random.IntN(high-low+1)))
}
