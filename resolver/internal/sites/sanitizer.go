package sites

import (
	"strings"

	"probescript/resolver/internal/disasm"
)

// isSanitizers reports whether instruction i is a store or a call that AddressSanitizer has added. It has the line of
// the code around it, but may run never or twice in a pass.
func (s scattered) isSanitizers(i int) bool {
	if in := s.g.Insts[i]; in.Flow == disasm.Call {
		if callee, ok := s.fn.Image.SymbolAt(in.Target); ok && strings.HasPrefix(callee.Name, "__asan_report_") {
			return true
		}
	}
	return s.g.IsASanCode(i)
}
