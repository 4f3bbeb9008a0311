package loc

import (
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
)

// Describe spells a location for people, as in "%di" or "[%bp-20]". It is for the instruction at.
func (l Location) Describe(c *arch.CPU, at addr.Link) string {
	if why := l.Gone(); why != nil {
		return why.Error()
	}
	var parts []string
	for _, p := range l.Pieces {
		switch {
		case p.Addr != nil:
			parts = append(parts, "["+plan.Format(p.Addr, c, at)+"]")
		case p.Value != nil:
			parts = append(parts, plan.Format(p.Value, c, at))
		case p.Pointee != nil:
			parts = append(parts, "a removed pointer")
		case p.Bits < unbounded/2:
			parts = append(parts, "(absent)")
		}
	}
	const most = 8
	if len(parts) > most {
		parts = append(parts[:most], "…")
	}
	return strings.Join(parts, ", ")
}
