package capture

import (
	"cmp"
	"slices"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// This file knows the strings, vectors and smart pointers of libstdc++, Rust and Go.

// hasTag reports whether a struct's name begins with one of some prefixes. A type declared inside a template's instance,
// such as std::vector<int>::_Temporary_value, is not the instance.
func hasTag(t *types.Type, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return strings.HasPrefix(t.Tag, prefix) && (!strings.Contains(prefix, "<") || !isNested(t.Tag))
	})
}

// isNested reports whether a name goes on with :: after its first template arguments.
func isNested(name string) bool {
	depth := 0
	for i, c := range name {
		switch {
		case c == '<':
			depth++
		case c == '>' && i > 0 && name[i-1] != '-': // not the arrow of a function's type
			if depth--; depth == 0 {
				return strings.HasPrefix(name[i+1:], "::")
			}
		}
	}
	return false
}

var byteType = types.Integer(1, false)

// container returns the elements of a string, a slice or a vector.
func container(x Operand) (run, bool) {
	t := x.Type
	switch {
	case t.Kind != types.Struct:
	case t.Lang == types.Go && t.Tag == types.GoString:
		return counted(x, "str", "len", nil, true)
	case t.Lang == types.Go && t.Tag == types.GoSlice:
		return counted(x, "array", "len", nil, false)
	case t.Lang == types.Rust && t.Tag == "alloc::string::String":
		return counted(x, "pointer", "len", byteType, true)
	case t.Lang == types.Rust && hasTag(t, "alloc::vec::Vec<") && len(t.Layout().Params) > 0:
		return counted(x, "pointer", "len", t.Layout().Params[0], false)
	case t.Lang == types.Rust && (slices.Contains([]string{"&str", "&mut str", "&std::path::Path", "&std::ffi::os_str::OsStr"}, t.Tag) || hasTag(t, "alloc::boxed::Box<str,")):
		return counted(x, "data_ptr", "length", byteType, true)
	case t.Lang == types.Rust && hasTag(t, "&[", "&mut [", "alloc::boxed::Box<["):
		return counted(x, "data_ptr", "length", nil, false)
	case hasTag(t, "std::__cxx11::basic_string<char,"):
		return counted(stringOf(x), "_M_p", "_M_string_length", byteType, true)
	case hasTag(t, "std::basic_string_view<char,"):
		return counted(x, "_M_str", "_M_len", byteType, true)
	case hasTag(t, "std::vector<") && !hasTag(t, "std::vector<bool,"):
		return vector(x, "_M_start", "_M_finish")
	case hasTag(t, "std::array<"):
		if inner, ok := leaf(x, "_M_elems", types.Array); ok {
			return elements(inner)
		}
	default:
		return libcxxContainer(x)
	}
	return run{}, false
}

// stringOf gives a std::string the layout that libstdc++'s ABI fixes, where clang has left parts of it for the
// library to describe. Another layout would have another name than __cxx11.
func stringOf(x Operand) Operand {
	const inline = 16
	word := x.Type.WordSize
	_, described := leaf(x, "_M_p", types.Pointer)
	if !described && strings.Contains(x.Type.Tag, "std::allocator<char>") && (x.Type.Size == types.Unknown || x.Type.Size == int64(2*word+inline)) {
		x.Type = types.StructOf(x.Type.String(), 2*int64(word),
			types.Member{Name: "_M_p", Type: types.PointerTo(byteType, word)},
			types.Member{Name: "_M_string_length", Type: types.Integer(word, false), Bit: 8 * int64(word)})
		x.Loc = loc.Location{Pieces: x.Loc.Pieces}
	}
	return x
}

// counted returns the run behind the members of x that hold a pointer and a length. A nil elem is the pointer's own.
func counted(x Operand, pointer, length string, elem *types.Type, text bool) (run, bool) {
	data, hasData := leaf(x, pointer, types.Pointer)
	count, hasCount := leaf(x, length, types.Int)
	if !hasData || !hasCount {
		return run{}, false
	}
	if elem == nil {
		elem = data.Type.Elem()
	}
	r := run{first: start(data), elem: elem, text: text}
	r.length, r.why = count.Word()
	return r, true
}

// start is where the pointer of a container leads. That of an empty one may be null, and is not followed.
func start(data Operand) loc.Location {
	if word, why := data.Word(); why == nil {
		return loc.Memory(word)
	}
	return Pointee(data).Loc
}

// vector returns the run between the members of x that point to its first element and past its last.
func vector(x Operand, from, to string) (run, bool) {
	first, hasFirst := leaf(x, from, types.Pointer)
	end, hasEnd := leaf(x, to, types.Pointer)
	if !hasFirst || !hasEnd || first.Type.Elem().Size <= 0 {
		return run{}, false
	}
	r := run{first: start(first), elem: first.Type.Elem()}
	low, lowWhy := first.Word()
	high, highWhy := end.Word()
	if r.why = cmp.Or(lowWhy, highWhy); r.why == nil {
		r.length = plan.Combine(plan.DivU, plan.Combine(plan.Sub, high, low), plan.Const(r.elem.Size))
	}
	return r, true
}

// smartPointer returns the plain pointer inside a std::unique_ptr or std::shared_ptr, or Rust's Rc, Arc or NonNull.
func smartPointer(x Operand) (Operand, bool) {
	switch {
	case hasTag(x.Type, "std::shared_ptr<", "std::weak_ptr<"):
		return leaf(x, "_M_ptr", types.Pointer)
	case hasTag(x.Type, "std::unique_ptr<"):
		return leaf(x, "_M_head_impl", types.Pointer)
	case hasTag(x.Type, "core::ptr::non_null::NonNull<"):
		return thinPointer(x)
	case hasTag(x.Type, "alloc::rc::Rc<", "alloc::sync::Arc<"):
		return sharedValue(x)
	}
	return libcxxPointer(x)
}

// thinPointer returns the pointer of a Rust wrapper that holds no length or table beside it.
func thinPointer(x Operand) (Operand, bool) {
	p, ok := leaf(x, "pointer", types.Pointer)
	return p, ok && p.Type.Size == x.Type.Size
}

// sharedValue returns a pointer to the value of an Rc or an Arc, which lies after its counts.
func sharedValue(x Operand) (Operand, bool) {
	p, ok := thinPointer(x)
	members := p.Type.Elem().Layout().Members
	i := slices.IndexFunc(members, func(m types.Member) bool { return m.Name == "value" || m.Name == "data" })
	if !ok || i < 0 {
		return x, false
	}
	word, why := p.Word()
	if why == nil {
		word = plan.Plus(word, members[i].Bit/8)
	}
	return computed(types.PointerTo(members[i].Type, x.Type.WordSize), word, why), true
}

// unwrapped returns the one value that a Rust wrapper such as NonZero, Cell or Atomic is.
func unwrapped(x Operand) (Operand, bool) {
	members := x.Type.Layout().Members
	if len(members) != 1 || !hasTag(x.Type, "core::num::nonzero::", "core::num::niche_types::", "core::time::Nanoseconds", "core::cell::Cell<", "core::cell::UnsafeCell<", "core::sync::atomic::Atomic", "core::sync::atomic::private::Align") {
		return x, false
	}
	return x.Field(members[0]), true
}

// leaf finds the shallowest member of a name and a kind, however deep a library has wrapped it.
func leaf(x Operand, name string, kind types.Kind) (Operand, bool) {
	const mostVisited = 256
	queue := []Operand{x}
	for next := 0; next < min(len(queue), mostVisited); next++ {
		for _, m := range queue[next].Type.Layout().Members {
			inner := queue[next].Field(m)
			if m.Name == name && m.Type.Kind == kind {
				return inner, true
			}
			queue = append(queue, inner)
		}
	}
	return x, false
}

// isLibrary reports whether a struct stands for something other than its members.
func isLibrary(t *types.Type) bool {
	x := Operand{Type: t, Loc: loc.Memory(plan.Reg(0))}
	_, isContainer := container(x)
	_, isPointer := smartPointer(x)
	return isContainer || isPointer || isInterface(t)
}
