package sites

import (
	"strings"

	"probescript/resolver/internal/disasm"
)

// isASanCode reports whether instruction i is a store or a call that AddressSanitizer added.
//
// Heuristic: sanitizer instrumentation. Shadow stores and __asan_report calls carry the line of the code around them,
// but may run twice in a pass, or never. We do not count them as side effects of the line.
func (s instSet) isASanCode(i int) bool {
	if in := s.g.Insts[i]; in.Flow == disasm.Call {
		if callee, ok := s.fn.Image.SymbolAt(in.Target); ok && strings.HasPrefix(callee.Name, "__asan_report_") {
			return true
		}
	}
	return s.g.IsASanCode(i)
}
