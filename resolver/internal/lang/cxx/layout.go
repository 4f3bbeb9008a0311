package cxx

import (
	"cmp"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// layout reads the members of one object. A member that is missing or absent gives a placeholder and is remembered, so
// that a recognizer checks only once, by passing its result through [layout.view].
type layout struct {
	object lang.Operand
	// elem is the type of the object's elements, once that is known.
	elem *types.Type
	// unknown says that a member is missing, and why that one has no location.
	unknown bool
	why     error
}

// view returns v if everything was found, and otherwise the reason.
func (l *layout) view(v lang.View) lang.View {
	switch {
	case l.unknown:
		const sentence = "the layout of %v is not known, or the debug information only declares a part of it; " +
			"with clang, build with -fstandalone-debug; :raw shows its members"
		return lang.Absent{Why: loc.Unsupported(sentence, l.object.Type), Elem: l.elem}
	case l.why != nil:
		return lang.Absent{Why: l.why, Elem: l.elem}
	}
	return v
}

// require makes the layout unknown unless a condition holds.
func (l *layout) require(ok bool) { l.unknown = l.unknown || !ok }

// member returns the member of x at the first of the paths, such as "_M_impl._M_start", that x has.
func (l *layout) member(x lang.Operand, paths ...string) lang.Operand {
	m, ok := memberAt(x, paths...)
	l.require(ok)
	return m
}

// memberAt is [layout.member] for a member that x need not have. In a path, 0 stands for the first value of a compressed
// pair, in which libc++ 14 keeps a member together with an allocator or a function object.
func memberAt(x lang.Operand, paths ...string) (lang.Operand, bool) {
	for _, path := range paths {
		m, ok := x, true
		for name := range strings.SplitSeq(path, ".") {
			if members := m.Type.Layout().Members; name == "0" && m.Is("std::__1::__compressed_pair<") && len(members) > 0 {
				m, name = m.Field(members[0]), "__value_"
			}
			var field types.Member
			if field, ok = m.Type.Field(name); !ok {
				break
			}
			m = m.Field(field)
		}
		if ok {
			m.Type = sized(m.Type)
			return m, true
		}
	}
	return lang.Operand{Type: types.VoidType}, false
}

// word returns the [layout.value] of a member.
func (l *layout) word(x lang.Operand, paths ...string) plan.Expr {
	return l.value(l.member(x, paths...))
}

// value returns that of an integer or a plain pointer.
func (l *layout) value(x lang.Operand) plan.Expr {
	l.require(x.Type.Kind == types.Int || x.Type.Kind == types.Pointer)
	word, why := x.Word()
	l.why = cmp.Or(l.why, why)
	return cmp.Or[plan.Expr](word, plan.Const(0))
}

// address returns where x lies in memory.
func (l *layout) address(x lang.Operand) plan.Expr {
	at, inMemory := x.Loc.Address()
	if !inMemory {
		l.why = cmp.Or[error](l.why, x.Loc.Gone(), loc.OptimizedOut("the container is not in memory here"))
		return plan.Const(0)
	}
	return at
}

// link returns a function that reads a pointer from the node of the type t at an address.
func (l *layout) link(t *types.Type, name string) func(node plan.Expr) plan.Expr {
	m, ok := t.Field(name)
	l.require(ok && m.Type.Kind == types.Pointer && m.Bit != types.Unknown && m.Via == nil)
	return func(node plan.Expr) plan.Expr {
		return plan.Load{Addr: plan.Plus(node, m.Bit/8), Size: uint8(l.object.Type.WordSize)}
	}
}

// elements notes the type of elements that lie next to each other, and returns their size.
func (l *layout) elements(t *types.Type) plan.Const {
	if t = sized(t); t.Size > 0 {
		l.elem = t
	}
	l.require(t.Size > 0)
	return plan.Const(max(t.Size, 1))
}

// argument returns one of a template's type arguments, or void if the debug information lacks it.
func argument(t *types.Type, i int) *types.Type {
	if params := t.Layout().Params; i >= 0 && i < len(params) {
		return sized(params[i])
	}
	return types.VoidType
}

// stored returns the object in one of libstdc++'s buffers of raw bytes. It returns any other operand unchanged.
func stored(x lang.Operand) lang.Operand {
	if x.Is("__gnu_cxx::__aligned_membuf<", "__gnu_cxx::__aligned_buffer<") {
		x.Type = argument(x.Type, 0)
	}
	return x
}

// intact returns e where a condition holds. Elsewhere the container is damaged, or another thread is changing it.
func intact(condition, e plan.Expr) plan.Expr { return plan.If(condition, e, plan.Fail(plan.Damaged)) }

func equal(x, y plan.Expr) plan.Expr { return plan.Combine(plan.Eq, x, y) }

func minus(x, y plan.Expr) plan.Expr { return plan.Combine(plan.Sub, x, y) }
