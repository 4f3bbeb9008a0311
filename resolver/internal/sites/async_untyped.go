package sites

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
)

// Heuristic: an async fn without types. Its symbols are those of any function with a closure. But it calls nothing outside
// the C library, and its closure can panic for being resumed after completion. Such a function only builds a future, and
// its return is refused. One that has such a closure and makes other calls may return it in a Box. If the poll function was inlined
// everywhere there is no closure, and all that shows is code without branches that stores the state Unresumed. Both get a caveat.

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
	return *u.hasFutures && (u.hasPoll(a) || u.storesUnresumed(a.Fn) && u.callsOnlyImports(a.Fn))
}

func (u *untypedAsync) storesUnresumed(fn *image.Func) bool {
	g, err := fn.Graph()
	return err == nil && !slices.ContainsFunc(g.Insts, func(in disasm.Inst) bool { return in.Flow == disasm.Branch }) &&
		slices.ContainsFunc(g.Insts, func(in disasm.Inst) bool {
			m, value, moves := g.Moved(in)
			return moves && m.Size == 1 && value == plan.Expr(plan.Const(Unresumed))
		})
}

// hasPoll reports whether a function has a closure that is a poll function.
func (u *untypedAsync) hasPoll(a Anchor) bool {
	if u.closures == nil {
		u.closures = map[string][]elffile.Symbol{}
		for _, symbol := range u.img.Symbols() {
			if strings.Contains(symbol.Name, "$u7b$closure") || strings.HasPrefix(symbol.Name, "_RNC") {
				around := names.Plain(pollSuffix.ReplaceAllString(names.Source(symbol.Name), ""))
				u.closures[around] = append(u.closures[around], symbol)
			}
		}
	}
	closures := u.closures[names.Plain(names.Source(a.Fn.Symbol))]
	return slices.ContainsFunc(closures, u.panicsIfResumed)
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
	return err == nil && slices.ContainsFunc(g.Insts, func(in disasm.Inst) bool {
		at := g.Mentions(in)
		return at != 0 && (bytes.Equal(g.Bytes(at, len(resumedMessage)), []byte(resumedMessage)) || u.isResumedPanic(g.Pointer(at))) ||
			in.Flow == disasm.Call && u.isResumedPanic(in.Target)
	})
}

func (u *untypedAsync) isResumedPanic(at addr.Link) bool {
	symbol, ok := u.img.SymbolAt(at)
	return ok && strings.Contains(symbol.Name, resumedPanic)
}
