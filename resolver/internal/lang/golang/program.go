package golang

import (
	"sync"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// Program is what a Go program's file says of the types in its interfaces.
type Program interface {
	// Locker is held while a type is looked up at a hit, which may be on any goroutine.
	sync.Locker
	// Link turns a runtime address, at the site, into a link address.
	Link(runtime plan.Expr) plan.Expr
	// TypeAt returns the name of the type whose descriptor lies at an address, and the type if the file describes it.
	// An interface holds a value of a direct type itself, and not a pointer to a copy.
	TypeAt(at addr.Link) (name string, t *types.Type, direct bool)
	// Module returns the file as one of the modules of a process.
	Module() Module
}

// Module is a program, a plugin or a shared library, as far as the identity of types goes.
type Module struct {
	// Known says that the rules of its release of Go are known.
	Known bool
	// Descriptors lists its type descriptors by the type's full name, such as *io/fs.PathError.
	Descriptors func() map[string][]addr.Link
	// Constants returns the names of the constants that the package of a named integer type declares for it, by value.
	Constants func(t *types.Type) map[uint64]string
	// Plugin is nil for a program.
	Plugin *Plugin
}

// Plugin is a module whose types may be described by another's descriptors. Where the host or an earlier plugin has the
// same type, the dynamic linker binds all references to that copy.
type Plugin struct {
	// End lies past all its link addresses, which begin at 0.
	End      addr.Link
	WordSize int
	// Twins finds its own descriptors by their [Fingerprint]. It is nil if the release has no fingerprints that can be trusted.
	Twins func() map[TypeID]addr.Link
}

// TypeID is what a probe records of the type in an interface. It is 0 for nil, the link address of the descriptor if the
// probed module has that, and otherwise a [Fingerprint] or an address outside the module.
type TypeID uint64

// foreign is set in a fingerprint, and in no link address.
const foreign TypeID = 1 << 63

// Fingerprint identifies a type in whichever module its descriptor lies. Load reads that module's memory.
//
// Heuristic: type hashes. Since Go 1.21 a descriptor (internal/abi.Type) has a hash of the type's name with the full
// paths of its packages. It has only 32 bits, so the fingerprint adds the hash of what a pointer points to, or the size
// and kind of any other type.
func Fingerprint(descriptor plan.Expr, wordSize int, load func(at plan.Expr, size int) plan.Expr) plan.Expr {
	const pointerKind, kindBits = 22, 5
	word := int64(wordSize)
	hash := func(of plan.Expr) plan.Expr { return load(plan.Plus(of, 2*word), 4) }
	kind := plan.Bits(load(plan.Plus(descriptor, 2*word+7), 1), 0, kindBits, false)
	sized := plan.Combine(plan.Or, plan.Combine(plan.Shl, load(descriptor, 4), plan.Const(kindBits)), kind)
	more := plan.If(plan.Combine(plan.Eq, kind, plan.Const(pointerKind)), hash(load(plan.Plus(descriptor, 4*word+16), wordSize)), sized)
	return plan.Combine(plan.Or, plan.Combine(plan.Or, plan.Combine(plan.Shl, more, plan.Const(32)), hash(descriptor)), plan.Const(foreign))
}

// Identify returns the [TypeID] of what an interface holds.
func Identify(p Program, d lang.Dynamic) plan.Expr {
	id := p.Link(d.Descriptor)
	if plugin := p.Module().Plugin; plugin != nil {
		other := plan.Expr(plan.Const(foreign))
		if plugin.Twins != nil {
			other = Fingerprint(d.Descriptor, plugin.WordSize, func(at plan.Expr, size int) plan.Expr { return plan.Load{Addr: at, Size: uint8(size)} })
		}
		id = plan.If(plan.Combine(plan.LtU, id, plan.Const(plugin.End)), id, other)
	}
	return plan.If(d.NonNil, id, plan.Const(0))
}

// TypeOf is [Program.TypeAt] for a TypeID. The caller holds the program's lock.
func TypeOf(p Program, id TypeID) (name string, t *types.Type, direct bool) {
	at := addr.Link(id)
	if id&foreign != 0 {
		plugin := p.Module().Plugin
		if plugin == nil || plugin.Twins == nil || plugin.Twins()[id] == 0 {
			return "", nil, false
		}
		at = plugin.Twins()[id]
	}
	return p.TypeAt(at)
}

// idsOf returns every TypeID that the type with a descriptor may have.
func (m Module) idsOf(descriptor addr.Link) []TypeID {
	ids := []TypeID{TypeID(descriptor)}
	if m.Plugin != nil && m.Plugin.Twins != nil {
		for id, twin := range m.Plugin.Twins() {
			if twin == descriptor {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
