package resolver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"probescript/internal/value"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/types"
)

// Type is the layout of a type, or of a member of one.
type Type struct {
	// Name is that of a member. Type is spelled as in the source.
	Name, Type string
	// Size is in bytes, and Bit is where a member starts. Each is -1 where it is not a constant.
	Size, Bit int64
	// Bits is the width of a bit-field, and otherwise 0.
	Bits int64
	// Members are those of a struct, with those of its bases and anonymous members; or the variants of a Rust enum.
	Members []Type
	// Contents says what a library's type is shown as, such as "a list of int". It is empty for other types, and for members.
	Contents string
	// Enumerators are those of an enum, by value.
	Enumerators []value.Member
}

// Type returns the type that q.Spec names, as in "tst:struct req".
func (r *Resolver) Type(q Query) (found Type, err error) {
	defer r.lockAndCatchSIGBUS(&err)()
	s, err := spec.Parse(q.Spec)
	if err != nil || s.Kind != spec.Entry || s.File != "" {
		return found, fmt.Errorf(`%q names no type; write TARGET:TYPE, as in "tst:struct req"`, q.Spec)
	}
	if named, err := r.liveType(s.Target, s.Name.Text()); err != nil {
		return found, err
	} else if named != nil {
		return layout(named), nil
	}
	_, err = r.eachTarget(s.Target, q.Programs, func(t target) error {
		named, err := t.Image.TypeNamed(s.Name.Text(), nil)
		if err == nil && found.Type == "" {
			found = layout(named)
		}
		return err
	})
	return found, err
}

func layout(t *types.Type) Type {
	described := Type{Type: t.String(), Size: t.Size, Contents: capture.DescribeContents(t)}
	members := t.Fields()
	for _, variant := range t.Layout().Variants {
		members = append(members, variant.Member)
	}
	for _, m := range members {
		described.Members = append(described.Members, Type{Name: m.Name, Type: m.Type.String(), Size: m.Type.Size, Bit: m.Bit, Bits: m.Bits})
	}
	kind, order := value.KindUint, cmp.Compare[uint64]
	if t.Signed {
		kind, order = value.KindInt, func(a, b uint64) int { return cmp.Compare(int64(a), int64(b)) }
	}
	for _, n := range slices.SortedFunc(maps.Keys(t.Enumerators), order) {
		described.Enumerators = append(described.Enumerators, value.Member{Name: t.Enumerators[n], Value: value.Value{Kind: kind, Bits: n}})
	}
	return described
}
