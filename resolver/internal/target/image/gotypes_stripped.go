package image

import (
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/rtype"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/types"
)

// IsStrippedGo reports whether the file is a Go program that only the tables of its runtime describe.
func (img *Image) IsStrippedGo() bool {
	if img.DWARF() != nil {
		return false
	}
	table, _ := img.GoTable() // reading its symbols reports the damage
	return table != nil
}

// readGoDescriptors opens the type descriptors of a stripped Go program. Damage to them is not the image's error, since
// a probe that needs no type can do without them.
func (img *Image) readGoDescriptors() (*types.GoReader, error) {
	table, _ := img.GoTable()
	release, known := img.GoRelease()
	if !known {
		return nil, fmt.Errorf("the type descriptors of %q are not known", table.Version())
	}
	held := table.Types(release)
	data := img.BytesFrom(held.Low)
	descriptors, err := rtype.Open(rtype.Source{
		Data: data[:min(uint64(len(data)), uint64(held.High-held.Low))], Base: held.Low,
		Pointer: img.pointer, WordSize: img.CPU.WordSize, Release: release,
	})
	if err != nil {
		return nil, err
	}
	return types.NewGoReader(descriptors, golang.MapOf), nil
}

// strippedGoTypeNamed is TypeNamed for a stripped Go program.
func (img *Image) strippedGoTypeNamed(name string) (*types.Type, error) {
	reader, err := img.goDescriptors()
	if err != nil {
		return nil, fmt.Errorf("%s, so the type %q cannot be found: %w", img.Lacks(nil), name, err)
	}
	found := reader.Named(name)
	if len(found) == 1 {
		return reader.Read(found[0].At), nil
	}
	var names []string
	if len(found) == 0 {
		for _, d := range reader.Declared() {
			names = append(names, d.Name)
		}
		return nil, fmt.Errorf("no type %q in %s, which is stripped and has only the types that Go needs at run time%s", name, img.Name, suggest.Nearest(name, names))
	}
	for _, d := range found {
		names = append(names, d.FullName())
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) == 1 {
		return nil, fmt.Errorf("%q is ambiguous in %s: %d types have that name, since functions declare their own", name, img.Name, len(found))
	}
	return nil, fmt.Errorf("%q is ambiguous in %s; write one of %s", name, img.Name, suggest.List(names))
}

// StrippedGoTypes returns the full names of the types in a stripped Go program.
func (img *Image) StrippedGoTypes() (names []string) {
	if !img.IsStrippedGo() {
		return nil
	}
	if reader, err := img.goDescriptors(); err == nil {
		for _, d := range reader.Declared() {
			names = append(names, d.FullName())
		}
	}
	return names
}

// strippedGoType is GoType for a stripped Go program.
func (img *Image) strippedGoType(at addr.Link) (name string, t *types.Type, direct bool) {
	reader, err := img.goDescriptors()
	if err != nil {
		return "", nil, false
	}
	d, err := reader.Descriptor(at)
	if err != nil {
		return "", nil, false
	}
	return d.Name, reader.Read(at), d.Direct
}
