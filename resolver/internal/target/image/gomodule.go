package image

import (
	godwarf "debug/dwarf"
	"go/token"
	"strings"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/wire"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/types"
)

// GoModule returns the file as one of the modules of a Go process.
func (img *Image) GoModule() golang.Module { return img.module() }

func (img *Image) readGoModule() golang.Module {
	const firstWithPathsInHashes = 21
	release, known := img.GoRelease()
	m := golang.Module{Known: known, Descriptors: sync.OnceValue(img.goDescriptorsByName), Constants: img.goConstants}
	m.TypeAt = img.GoType
	if known && release >= firstWithPathsInHashes {
		m.Fingerprint = img.goFingerprint
	}
	if _, m.Shared = img.Data("plugin.open", 0); img.IsLibrary() {
		m.Shared, m.Plugin = true, &golang.Plugin{WordSize: img.CPU.WordSize, Hosts: img.goHosts}
		for _, s := range img.Loads {
			m.Plugin.End = max(m.Plugin.End, s.Addr+addr.Link(s.MemSize))
		}
	}
	return m
}

// goHosts returns the traced programs that may open the file as a plugin.
func (img *Image) goHosts() (hosts []golang.Module) {
	if img.Programs == nil {
		return nil
	}
	own, _ := img.GoRelease()
	for _, host := range img.Programs() {
		if release, known := host.GoRelease(); known && release == own && host.CPU == img.CPU && !host.IsLibrary() && host.GoModule().Shared {
			host.Keep(dwarf.Types)
			hosts = append(hosts, host.GoModule())
		}
	}
	return hosts
}

// goDescriptorsByName lists the type descriptors by their full names. DWARF omits some types, and is alone in
// having the unnamed arrays, channels, functions and structs.
func (img *Image) goDescriptorsByName() map[string][]addr.Link {
	named := map[string][]addr.Link{}
	listed := map[addr.Link]bool{0: true}
	add := func(name string, at addr.Link) {
		if !listed[at] {
			named[name], listed[at] = append(named[name], at), true
		}
	}
	if img.DWARF() != nil {
		for at, d := range img.goTypes().dies {
			add(d.Name(), at)
		}
	}
	if reader := img.goTypeReader(); reader != nil {
		for _, d := range reader.Declared() {
			add(d.FullName(), d.At)
		}
		for name, at := range reader.Composite() {
			add(name, at)
		}
	}
	return named
}

// goTypeReader returns the reader of the runtime's own descriptions of types, or nil if they cannot be read.
func (img *Image) goTypeReader() *types.GoReader {
	if table, _ := img.GoTable(); table == nil {
		return nil
	}
	reader, _ := img.goDescriptors()
	return reader
}

// goFingerprint returns the fingerprint of a descriptor.
func (img *Image) goFingerprint(descriptor addr.Link) golang.TypeID {
	load := func(from plan.Expr, size int) plan.Expr {
		at, _ := from.(plan.Const)
		if _, relocated := img.relocationAt(addr.Link(at)); relocated {
			return plan.Const(img.pointer(addr.Link(at)))
		}
		bytes := wire.At("", img.Bytes(addr.Link(at), size), 0)
		return plan.Const(bytes.Uint(size))
	}
	id, _ := golang.Fingerprint(plan.Const(descriptor), img.CPU.WordSize, load).(plan.Const)
	return golang.TypeID(id)
}

// goConstants returns the names of the constants of a named integer type, by value.
//
// Heuristic: constants as enumerators. Go's compiler describes each package-level integer constant in its package's unit.
// Only those of the type's own package count, since another's, such as a default, is no name for the value. Of two with one
// value, an exported one is preferred, and then the first.
func (img *Image) goConstants(t *types.Type) map[uint64]string {
	names := map[uint64]string{}
	if img.DWARF() == nil {
		return names
	}
	// The linker escapes the dots in the last part of a type's path, and the compiler may not in that of a constant.
	unescaped := strings.NewReplacer("%2e", ".").Replace
	prefix := unescaped(t.String()[:strings.LastIndexByte(t.String(), '.')+1])
	for _, unit := range img.DWARF().Units() {
		if unescaped(unit.Name)+"." != prefix {
			continue
		}
		for d := range unit.Root().Children() {
			if d.Tag() != godwarf.TagConstant || d.Type().Name() != t.String() {
				continue
			}
			name, own := strings.CutPrefix(unescaped(d.Name()), prefix)
			n, ok := d.Own(godwarf.AttrConstValue).Int()
			if earlier := names[uint64(n)]; own && ok && (earlier == "" || token.IsExported(name) && !token.IsExported(earlier)) {
				names[uint64(n)] = name
			}
		}
	}
	return names
}
