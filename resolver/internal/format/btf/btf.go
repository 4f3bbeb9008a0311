// Package btf reads the types and the prototypes with which a kernel describes itself and its modules, in the BPF Type
// Format (Documentation/bpf/btf.rst). BTF does not say where a value lies, nor which symbol a prototype belongs to.
//
// [Parse] returns the [Types] of one file, which are looked up by name and converted to those of package types.
package btf

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"probescript/resolver/internal/types"
)

// wordSize is the size of a pointer in every kernel that can be probed.
const wordSize = 8

// Types are the types of vmlinux or of one module. One goroutine at a time may use them.
type Types struct {
	spec  *btf.Spec
	base  *Types
	known map[btf.Type]*types.Type
	depth int
}

// Parse reads BTF. That of a module refers to the types of vmlinux, which are its base; otherwise base is nil.
func Parse(data []byte, base *Types) (t *Types, err error) {
	t = &Types{base: base, known: map[btf.Type]*types.Type{}}
	if base == nil {
		t.spec, err = btf.LoadSpecFromReader(bytes.NewReader(data))
	} else {
		t.spec, err = btf.LoadSplitSpecFromReader(bytes.NewReader(data), base.spec)
	}
	if err != nil {
		return nil, fmt.Errorf("the BTF cannot be read: %w", err)
	}
	return t, nil
}

func (t *Types) all(name string) []btf.Type {
	found, _ := t.spec.AnyTypesByName(name) // one that cannot be read is not there
	return slices.DeleteFunc(found, func(d btf.Type) bool { return d.TypeName() != name })
}

// Named returns a type by a name such as "pid_t", "struct file" or "file". It fails if there is none, or several.
func (t *Types) Named(name string) (*types.Type, error) {
	bare := name[strings.LastIndexByte(name, ' ')+1:]
	var exact, tagged []btf.Type
	for _, d := range t.all(bare) {
		switch d.(type) {
		case *btf.Struct, *btf.Union, *btf.Enum, *btf.Typedef, *btf.Int:
			if spell(d, types.MaxNesting) == name {
				exact = append(exact, d)
			} else if bare == name {
				tagged = append(tagged, d)
			}
		}
	}
	if exact == nil {
		exact = tagged
	}
	switch {
	case exact == nil && t.base != nil:
		return t.base.Named(name)
	case exact == nil:
		return nil, fmt.Errorf("the kernel's BTF has no type %q", name)
	case slices.ContainsFunc(exact, func(d btf.Type) bool { return outline(t.read(d)) != outline(t.read(exact[0])) }):
		return nil, fmt.Errorf("the kernel's BTF has %d different types named %q, and does not say which file has which", len(exact), name)
	}
	return t.read(exact[0]), nil
}

// outline returns a summary of a type that is equal for two copies of one definition.
func outline(t *types.Type) string {
	parts := []any{t.Kind, t.Size, t.Signed, t.Enumerators}
	for _, m := range t.Fields() {
		parts = append(parts, m.Name, m.Bit, m.Bits, m.Type.String())
	}
	return fmt.Sprintln(parts...)
}

// Names returns the names of the structs, unions, enums and typedefs. It reads every type.
func (t *Types) Names() (names []string) {
	for d, err := range t.spec.All() {
		if err != nil { // the types after a damaged one look absent
			break
		}
		switch d.(type) {
		case *btf.Struct, *btf.Union, *btf.Enum, *btf.Typedef:
			names = append(names, d.TypeName())
		}
	}
	return names
}

// Prototype is the signature of a function.
type Prototype struct {
	// Names has the name of each of Params. A name may be empty.
	Names    []string
	Params   []*types.Type
	Result   *types.Type
	Variadic bool
}

// Prototypes returns the signatures of all the functions that have a name.
func (t *Types) Prototypes(name string) (all []Prototype) {
	for _, d := range t.all(name) {
		fn, isFunc := d.(*btf.Func)
		if !isFunc {
			continue
		}
		proto, ok := fn.Type.(*btf.FuncProto)
		if !ok {
			continue
		}
		p := Prototype{Result: t.read(proto.Return)}
		for _, param := range proto.Params {
			if _, p.Variadic = param.Type.(*btf.Void); !p.Variadic {
				p.Names, p.Params = append(p.Names, param.Name), append(p.Params, t.read(param.Type))
			}
		}
		all = append(all, p)
	}
	return all
}

func (t *Types) read(d btf.Type) *types.Type {
	if t.known[d] == nil {
		if t.depth >= 4*types.MaxNesting {
			return types.Described("(a type that nests too deeply)", types.Type{Kind: types.Opaque, Size: types.Unknown}, nil, nil)
		}
		t.depth++
		t.known[d] = t.convert(d).Renamed(spell(d, types.MaxNesting))
		t.depth--
	}
	return t.known[d]
}

func (t *Types) convert(d btf.Type) *types.Type {
	if inner := wrapped(d); inner != nil {
		return t.read(inner)
	}
	switch d := d.(type) {
	case *btf.Void:
		return types.VoidType
	case *btf.Int:
		n := types.Integer(int(d.Size), d.Encoding == btf.Signed)
		if n.Char = d.Name == "char"; d.Encoding == btf.Bool {
			n.Kind = types.Bool
		}
		return n
	case *btf.Float:
		return types.Floating(int(d.Size))
	case *btf.Enum:
		return enum(d)
	case *btf.Pointer:
		return types.Described("", types.Type{Kind: types.Pointer, Size: wordSize}, func() *types.Type { return t.read(d.Target) }, nil)
	case *btf.Array:
		return types.ArrayOf(t.read(d.Type), int64(d.Nelems))
	case *btf.Struct:
		return t.aggregate(types.Type{Size: int64(d.Size), Tag: d.Name}, d.Members)
	case *btf.Union:
		return t.aggregate(types.Type{Size: int64(d.Size), Tag: d.Name, Union: true}, d.Members)
	case *btf.Fwd:
		if defined, err := t.Named(spell(d, 1)); err == nil {
			return defined
		}
		return Declared("")
	}
	return types.Described("", types.Type{Kind: types.Opaque, Size: types.Unknown}, nil, nil)
}

// Declared returns a struct of which only the name is known.
func Declared(name string) *types.Type {
	return types.Described(name, types.Type{Kind: types.Struct, Size: types.Unknown}, nil, func() *types.Layout { return &types.Layout{Incomplete: true} })
}

// wrapped returns the type to which d only adds a name or a qualifier, or nil.
func wrapped(d btf.Type) btf.Type {
	switch d := d.(type) {
	case *btf.Typedef:
		return d.Type
	case *btf.Const:
		return d.Type
	case *btf.Volatile:
		return d.Type
	case *btf.Restrict:
		return d.Type
	case *btf.TypeTag:
		return d.Type
	}
	return nil
}

func enum(d *btf.Enum) *types.Type {
	t := types.Integer(int(d.Size), d.Signed)
	t.Enumerators = map[uint64]string{}
	if d.Size < 1 || d.Size > 8 {
		return t
	}
	shift := 64 - 8*d.Size
	for _, v := range slices.Backward(d.Values) {
		value := v.Value << shift >> shift
		if d.Signed {
			value = uint64(int64(value<<shift) >> shift)
		}
		t.Enumerators[value] = v.Name
	}
	return t
}

func (t *Types) aggregate(head types.Type, members []btf.Member) *types.Type {
	head.Kind, head.WordSize = types.Struct, wordSize
	return types.Described("", head, nil, sync.OnceValue(func() *types.Layout {
		l := &types.Layout{}
		for _, m := range members {
			l.Members = append(l.Members, types.Member{Name: m.Name, Type: t.read(m.Type), Bit: int64(m.Offset), Bits: int64(m.BitfieldSize)})
		}
		return l
	}))
}

// spell names a type as the source does.
func spell(d btf.Type, depth int) string {
	if depth == 0 {
		return "…"
	}
	tagged := func(keyword string) string {
		if d.TypeName() == "" {
			return keyword + " {…}"
		}
		return keyword + " " + d.TypeName()
	}
	switch d := d.(type) {
	case *btf.Void:
		return "void"
	case *btf.Struct:
		return tagged("struct")
	case *btf.Union:
		return tagged("union")
	case *btf.Enum:
		return tagged("enum")
	case *btf.Fwd:
		return tagged(d.Kind.String())
	case *btf.Pointer:
		return strings.ReplaceAll(spell(d.Target, depth-1)+" *", "* *", "**")
	case *btf.Array:
		return fmt.Sprintf("%s[%d]", spell(d.Type, depth-1), d.Nelems)
	case *btf.FuncProto:
		return spell(d.Return, depth-1) + " ()"
	case *btf.Const:
		if _, pointer := d.Type.(*btf.Pointer); pointer {
			return spell(d.Type, depth-1) + "const"
		}
		return "const " + strings.TrimPrefix(spell(d.Type, depth-1), "const ")
	case *btf.Volatile, *btf.Restrict, *btf.TypeTag:
		return spell(wrapped(d), depth-1)
	}
	return d.TypeName()
}
