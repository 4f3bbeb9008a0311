package plan

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/value"
)

// Symbol is a Word that holds an address, and is shown as the function or the global there. Its capture is Symbolic.
type Symbol struct{ CaptureRef }

// Decode implements Shape.
func (s Symbol) Decode(r Record) value.Value {
	word, fault := s.word(r, false)
	switch {
	case fault != OK:
		return s.absent(fault)
	case word == 0:
		return value.Value{Why: value.Reason{Code: value.CodeNull, Sentence: "it is a null pointer"}}
	case r.Unwinder == nil:
		return value.Value{Why: value.Reason{Code: value.CodeUnsupported, Sentence: "an address cannot be named without the mappings of its process"}}
	}
	return r.Unwinder.Symbol(addr.Runtime(word))
}

// NeedsMappings reports whether the plan's records can be decoded only with the mappings of their process.
func (p *Plan) NeedsMappings() bool { return slices.ContainsFunc(p.Captures, needsMappings) }

func needsMappings(c Capture) bool {
	return c.Kind == Stack || c.Symbolic || c.Walk != nil && slices.ContainsFunc(c.Walk.Captures, needsMappings)
}
