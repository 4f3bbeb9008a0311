package rust

import (
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// Newer releases keep the locks in the module poison.
var (
	mutexes     = []string{"std::sync::mutex::Mutex<", "std::sync::poison::mutex::Mutex<"}
	rwLocks     = []string{"std::sync::rwlock::RwLock<", "std::sync::poison::rwlock::RwLock<"}
	writeGuards = []string{
		"std::sync::mutex::MutexGuard<", "std::sync::poison::mutex::MutexGuard<",
		"std::sync::rwlock::RwLockWriteGuard<", "std::sync::poison::rwlock::RwLockWriteGuard<",
	}
	readGuards = []string{"std::sync::rwlock::RwLockReadGuard<", "std::sync::poison::rwlock::RwLockReadGuard<"}
)

// Deref returns the value that x holds, if x is an Rc, an Arc, a cell, a lock, or the guard of a cell or a lock. A path leads
// through these as it does in the source, but needs no lock() or borrow(). The value must be of a sized type.
func Deref(x lang.Operand) (lang.Operand, bool) {
	if x.Type.Kind != types.Struct || x.Type.Lang != types.Rust {
		return x, false
	}
	if counted, ok := rc(x).(lang.Pointer); ok {
		return counted.Raw.Pointee(), true
	}
	var r reader
	var inner lang.Operand
	switch {
	case x.Is("core::cell::UnsafeCell<"):
		inner = r.field(x, "value")
	case x.Is("core::cell::Cell<", "core::cell::RefCell<"):
		inner = r.field(x, "value", "value")
	case x.Is("core::cell::Ref<", "core::cell::RefMut<"):
		inner = r.pointer(r.field(x, "value")).Pointee()
	case x.Is(mutexes...):
		inner = r.locked(x, "futex", func(state plan.Expr) plan.Expr { return state })
	case x.Is(rwLocks...):
		const writeLocked = plan.Const(1<<30 - 1) // in place of the number of readers
		inner = r.locked(x, "state", func(state plan.Expr) plan.Expr {
			return plan.Combine(plan.Eq, plan.Bits(state, 0, 30, false), writeLocked)
		})
	case x.Is(writeGuards...):
		inner = r.field(r.field(x, "lock").Pointee(), "data", "value")
	case x.Is(readGuards...):
		inner = r.pointer(r.field(x, "data")).Pointee()
	default:
		return x, false
	}
	if r.unknown || isUnsized(x.Type) {
		return x, false
	}
	return inner, true
}

// locked returns the data of a lock whose state is a futex of this name.
func (r *reader) locked(x lang.Operand, name string, hasWriter func(state plan.Expr) plan.Expr) lang.Operand {
	data, state := r.field(x, "data", "value"), r.field(x, "inner", name)
	r.expect(state.Type.Size == 4)
	if at, inMemory := state.Loc.Address(); inMemory {
		data.Lock = &lang.Lock{At: at, HasWriter: func(at plan.Expr) plan.Expr { return hasWriter(plan.Load{Addr: at, Size: 4}) }}
	}
	return data
}

// isUnsized reports whether a generic type's first argument is a slice, str or a trait object. rustc describes a member of
// such a type as one element, or as an empty struct, so only the name tells.
func isUnsized(t *types.Type) bool {
	_, argument, _ := strings.Cut(t.Tag, "<")
	if !strings.HasPrefix(argument, "[") {
		return strings.HasPrefix(argument, "dyn ") || strings.HasPrefix(argument, "(dyn ") || argument == "str>" || strings.HasPrefix(argument, "str,")
	}
	depth := 0
	for _, c := range argument {
		switch c {
		case '[':
			depth++
		case ']':
			depth--
		}
		if depth == 0 || depth == 1 && c == ';' { // which comes before the length of an array
			break
		}
	}
	return depth == 0
}
