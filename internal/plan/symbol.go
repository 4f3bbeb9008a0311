package plan

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/value"
)

// Symbol is a Word that holds an address, and is shown as the function or the global there. Its capture is Symbolic.
type Symbol struct {
	CaptureRef
	// Object, unless it is nil, is a Word that holds the address of the dynamic section of the program or library that the
	// dynamic linker had there. Nothing else tells that a library has not been closed.
	Object *CaptureRef
}

// CodeMap says where a process had mapped code up to some moment. Some of that may have been unmapped since.
type CodeMap interface {
	// First returns the start of the first mapping, which is usually the program's, or 0.
	First() addr.Runtime
	// Near returns the starts of the nearest mapping at or below an address and of the nearest above, the newer first.
	Near(a addr.Runtime) []addr.Runtime
	// Below returns the starts of a few mappings at or below an address, the nearest first.
	Below(a addr.Runtime) []addr.Runtime
}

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
	var dynamic uint64
	if s.Object != nil {
		if at, fault := s.Object.word(r, false); fault == OK {
			dynamic = at
		}
	}
	return r.Unwinder.Symbol(addr.Runtime(word), addr.Runtime(dynamic))
}

// NeedsMappings reports whether the plan's records can be decoded only with the mappings of their process.
func (p *Plan) NeedsMappings() bool { return slices.ContainsFunc(p.Captures, needsMappings) }

func needsMappings(c Capture) bool {
	return c.Kind == Stack || c.Symbolic || c.Walk != nil && slices.ContainsFunc(c.Walk.Captures, needsMappings)
}
