package sites

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
)

// Heuristic: an async fn without types. Its symbols are those of any function with a closure. But it calls nothing outside
// the C library, and its closure can panic for being resumed after completion. Such a function only builds a future, and
// its return is refused. One that has such a closure and makes other calls may return it in a Box. If the poll function was inlined
// everywhere there is no closure, and all that shows is code without branches. Both get a caveat, and on 32-bit CPUs, whose
// code may not show that panic, so does a function with any closure.

// The panic of a future that is polled after it completed. Older releases of rustc pass the message, and newer ones call
// a function that has it.
const resumedMessage, resumedPanic = "`async fn` resumed after", "panic_const_async_fn_resumed"

// untypedAsync tells the functions that only build a future.
type untypedAsync struct {
	img *image.Image
	// closures holds the symbols of closures, by the plain name of the function around them. It is made on first use.
	closures map[string][]elffile.Symbol
	// hasFutures, once it is known, says whether the file has any async code.
	hasFutures *bool
}

func (u *untypedAsync) isUntyped(a Anchor) bool {
	return !a.IsInlined() && rustSymbol.MatchString(a.Fn.Symbol) && (!a.Scope.Valid() || !u.img.HasTypes(a.Fn))
}

// rustSymbol matches both manglings. The older one ends with a hash.
var rustSymbol = regexp.MustCompile(`^_R|^_ZN.*17h[0-9a-f]{16}E`)

func (u *untypedAsync) buildsFuture(a Anchor) bool {
	return u.isUntyped(a) && u.hasPoll(a) && u.callsOnlyImports(a.Fn)
}

func (u *untypedAsync) mayReturnFuture(a Anchor) bool {
	if !u.isUntyped(a) {
		return false
	}
	if u.hasFutures == nil {
		rodata, _ := u.img.Section(".rodata") // a file without it has no message
		u.hasFutures = new(bytes.Contains(rodata, []byte(resumedMessage)))
	}
	return *u.hasFutures && (u.hasPoll(a) || u.img.CPU.WordSize < 8 && u.closuresOf(a) != nil || isBranchless(a.Fn) && u.callsOnlyImports(a.Fn))
}

func isBranchless(fn *image.Func) bool {
	g, err := fn.Graph()
	return err == nil && !slices.ContainsFunc(g.Insts, func(in disasm.Inst) bool { return in.Flow == disasm.Branch })
}

// hasPoll reports whether a function has a closure that is a poll function.
func (u *untypedAsync) hasPoll(a Anchor) bool {
	return slices.ContainsFunc(u.closuresOf(a), u.panicsIfResumed)
}

func (u *untypedAsync) closuresOf(a Anchor) []elffile.Symbol {
	if u.closures == nil {
		u.closures = map[string][]elffile.Symbol{}
		for _, symbol := range u.img.Symbols() {
			if strings.Contains(symbol.Name, "$u7b$closure") || strings.HasPrefix(symbol.Name, "_RNC") {
				around := names.Plain(pollSuffix.ReplaceAllString(names.Source(symbol.Name), ""))
				u.closures[around] = append(u.closures[around], symbol)
			}
		}
	}
	return u.closures[names.Plain(names.Source(a.Fn.Symbol))]
}

func (u *untypedAsync) callsOnlyImports(fn *image.Func) bool {
	g, err := fn.Graph()
	return err == nil && !slices.ContainsFunc(g.Insts, func(in disasm.Inst) bool {
		if in.Flow != disasm.Call && (in.Flow != disasm.Jump || fn.Contains(in.Target)) {
			return false
		}
		r, imported := u.img.Import(in)
		return !imported || r.Kind == elffile.Relative
	})
}

func (u *untypedAsync) panicsIfResumed(closure elffile.Symbol) bool {
	fn := u.img.FuncAtSymbol(closure)
	if fn == nil {
		return false
	}
	g, err := fn.Graph()
	isSign := func(at addr.Link) bool {
		return bytes.Equal(g.Bytes(at, len(resumedMessage)), []byte(resumedMessage)) || u.isResumedPanic(g.Pointer(at))
	}
	callsPanic := func(in disasm.Inst) bool { return in.Flow == disasm.Call && u.isResumedPanic(in.Target) }
	return err == nil && (slices.ContainsFunc(g.Insts, callsPanic) || slices.ContainsFunc(g.Mentioned(), isSign))
}

func (u *untypedAsync) isResumedPanic(at addr.Link) bool {
	symbol, ok := u.img.SymbolAt(at)
	return ok && strings.Contains(symbol.Name, resumedPanic)
}
