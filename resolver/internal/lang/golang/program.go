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
	// Shared says that its interfaces may hold the types of other modules: it is a plugin, or can open one.
	Shared bool
	// Plugin is nil for a program.
	Plugin *Plugin
	// TypeAt is that of [Program].
	TypeAt func(at addr.Link) (name string, t *types.Type, direct bool)
	// Fingerprint returns that of a descriptor. It is nil if the release has no fingerprints that can be trusted.
	Fingerprint func(at addr.Link) TypeID
}

// Plugin is a module whose types may be described by another's descriptors. Where the host or an earlier plugin has the
// same type, the dynamic linker binds all references to that copy.
type Plugin struct {
	// End lies past all its link addresses, which begin at 0.
	End      addr.Link
	WordSize int
	// Hosts returns the traced programs that may open it. All have fingerprints, and are of its release.
	Hosts func() []Module
}

// TypeID is what a probe compares to tell the type in an interface at the hit. It is 0 for nil, the link address of the descriptor if the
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

// identify returns the [TypeID] of what an interface holds.
func identify(p Program, d lang.Dynamic) plan.Expr {
	id := p.Link(d.Descriptor)
	if plugin := p.Module().Plugin; plugin != nil {
		other := plan.Expr(plan.Const(foreign))
		if p.Module().Fingerprint != nil {
			other = Fingerprint(d.Descriptor, plugin.WordSize, func(at plan.Expr, size int) plan.Expr { return plan.Load{Addr: at, Size: uint8(size)} })
		}
		id = plan.If(plan.Combine(plan.LtU, id, plan.Const(plugin.End)), id, other)
	}
	return plan.If(d.NonNil, id, plan.Const(0))
}

// concrete is a type that an interface may hold.
type concrete struct {
	// ids are all the TypeIDs that it may have.
	ids []TypeID
	// t is nil if the type is not described.
	t      *types.Type
	direct bool
}

// visible returns the modules whose types a probe on m can tell at the hit, beginning with m.
func (m Module) visible() []Module {
	if m.Plugin == nil || m.Fingerprint == nil {
		return []Module{m}
	}
	return append([]Module{m}, m.Plugin.Hosts()...)
}

// concrete returns the type of a descriptor, as a probe on m meets it. The descriptor is of one of the visible modules.
func (m Module) concrete(owner Module, at addr.Link) (c concrete) {
	_, c.t, c.direct = owner.TypeAt(at)
	if owner.Plugin == m.Plugin {
		c.ids = append(c.ids, TypeID(at))
	}
	if m.Plugin != nil && m.Fingerprint != nil {
		c.ids = append(c.ids, owner.Fingerprint(at))
	}
	return c
}
