package rust

import (
	"fmt"
	"strings"

	"probescript/internal/value"
	"probescript/resolver/internal/lang"
)

// durationText formats a Duration as {:?} does.
func durationText(x lang.Operand) lang.View {
	secs, hasSecs := x.Type.Field("secs")
	nanos, hasNanos := x.Type.Field("nanos")
	if !hasSecs || !hasNanos {
		return nil
	}
	return lang.Derived{Parts: []lang.Operand{x.Field(secs), x.Field(nanos)}, Compute: func(parts []value.Value) value.Value {
		for _, part := range parts {
			if part.Kind == value.KindAbsent {
				return part
			}
		}
		if parts[1].Kind != value.KindUint || parts[1].Bits >= 1e9 {
			return value.Value{Why: value.Reason{Code: value.CodeUnreadable, Sentence: "its nanoseconds are out of range"}}
		}
		return value.Value{Kind: value.KindString, Text: formatDuration(parts[0].Bits, parts[1].Bits)}
	}}
}

// formatDuration uses the largest unit of which there is a whole one, and loses no digit.
func formatDuration(secs, nanos uint64) string {
	decimal := func(whole, fraction uint64, digits int, unit string) string {
		return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%0*d", whole, digits, fraction), "0"), ".") + unit
	}
	switch {
	case secs > 0:
		return decimal(secs, nanos, 9, "s")
	case nanos >= 1e6:
		return decimal(nanos/1e6, nanos%1e6, 6, "ms")
	case nanos >= 1e3:
		return decimal(nanos/1e3, nanos%1e3, 3, "µs")
	}
	return fmt.Sprintf("%dns", nanos)
}
