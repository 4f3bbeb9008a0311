package chart

import (
	"math"
	"slices"
	"strconv"

	"probescript/internal/agg"
	"probescript/internal/render"
)

var (
	times = []string{"ns", "us", "ms", "s"}
	sizes = []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
)

// scale returns the units of which unit is one, its place among them, and the ratio of neighbours.
func scale(unit string) (units []string, at int, ratio float64) {
	if at := slices.Index(times, unit); at >= 0 {
		return times, at, 1000
	}
	if unit == "bytes" {
		return sizes, 0, 1024
	}
	return nil, 0, 0
}

// Quantity formats n. Times and sizes get three digits and the unit that suits them; other integers are exact.
func Quantity(n agg.Number, unit string) string {
	units, at, ratio := scale(unit)
	if units == nil {
		return withUnit(n.String(), unit)
	}
	f := n.Float()
	for ; math.Abs(f) >= ratio-0.5 && at+1 < len(units); at++ {
		f /= ratio
	}
	for ; math.Abs(f) < 0.9995 && f != 0 && at > 0 && ratio == 1000; at-- {
		f *= ratio
	}
	return rounded(f, 3) + " " + units[at]
}

// estimate formats a number that has more digits than it deserves, such as an average.
func estimate(f float64, unit string) string {
	if units, _, _ := scale(unit); units == nil {
		return withUnit(rounded(f, 4), unit)
	}
	return Quantity(agg.Real(f), unit)
}

// edge formats an end of a bucket. If it must be exact, it takes a larger unit only while that loses nothing.
func edge(f float64, unit string, exact bool) string {
	units, at, ratio := scale(unit)
	switch {
	case math.IsInf(f, 0):
		return "..."
	case units == nil:
		return strconv.FormatFloat(f, 'f', 0, 64)
	case !exact:
		return Quantity(agg.Real(f), unit)
	}
	for ; math.Abs(f) >= ratio && f == math.Trunc(f) && math.Mod(f*1000, ratio) == 0 && at+1 < len(units); at++ {
		f /= ratio
	}
	return strconv.FormatFloat(f, 'f', -1, 64) + " " + units[at]
}

// rounded formats f with so many digits, or with all that are before its point.
func rounded(f float64, digits int) string {
	if math.Abs(f) >= math.Pow10(digits)-0.5 {
		return strconv.FormatFloat(f, 'f', 0, 64)
	}
	return strconv.FormatFloat(f, 'g', digits, 64)
}

func withUnit(number, unit string) string {
	if unit == "" {
		return number
	}
	return number + " " + render.Escape(unit)
}
