package resolver

import (
	"cmp"
	"debug/elf"
	"fmt"
	"path"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/unwind"
)

// symbolFunc decodes the value of "p:sym". Dynamic is the address of the dynamic section of the nearest object that was loaded
// at the hit, or 0 if that is not known. Any goroutine may call it.
type symbolFunc = func(at, dynamic addr.Runtime, code plan.CodeMap, find findFunc) value.Value

func (u *unwinder) symbol(at, dynamic addr.Runtime, code plan.CodeMap, find findFunc) value.Value {
	u.resolver.mu.Lock()
	defer u.resolver.mu.Unlock()
	absent := func(code value.Code, format string, args ...any) value.Value {
		return value.Value{Why: value.Reason{Code: code, Sentence: fmt.Sprintf(format, args...)}}
	}
	file, link := u.listedHolder(at, dynamic, code, find)
	if file == nil {
		file, link = u.holder(at, code.Near(at), find)
		switch {
		case file == nil || staysLoaded(file):
		case dynamic != 0:
			return absent(value.CodeAbsent, "%#x was in %s, which the dynamic linker does not list there now", uint64(at), file.Name)
		default:
			if program, _ := u.mappings(find)(code.First()); !isKeptBy(program, file) {
				return absent(value.CodeUnsupported, "%#x was in %s, and this probe cannot tell whether that has been closed", uint64(at), file.Name)
			}
		}
	}
	if file != nil {
		if name, ok := file.Image.AddressName(link); ok {
			return value.Value{Kind: value.KindString, Text: name}
		}
		return absent(value.CodeAbsent, "no symbol of %s covers its address %v", file.Name, link)
	}
	if _, _, known := find(at); !known {
		return absent(value.CodeUnreadable, "the records of what the process had mapped at %#x were lost", uint64(at))
	}
	return absent(value.CodeAbsent, "%#x is in no program or library that could be read", uint64(at))
}

// listedHolder is holder, for the one file whose dynamic section lies at an address.
func (u *unwinder) listedHolder(at, dynamic addr.Runtime, code plan.CodeMap, find findFunc) (*unwind.File, addr.Link) {
	for _, start := range slices.Concat(code.Below(dynamic), code.Near(dynamic)) {
		file, link := u.holder(dynamic, []addr.Runtime{start}, find)
		if file == nil {
			continue
		}
		if segment, ok := file.Image.Segment(elf.PT_DYNAMIC); ok && segment.Addr == link {
			return u.holder(at, []addr.Runtime{start}, find)
		}
	}
	return nil, 0
}

// staysLoaded reports whether a file cannot be unmapped by dlclose, of which the kernel keeps no record.
func staysLoaded(file *unwind.File) bool {
	flags, _ := file.Image.Dynamic(elf.DT_FLAGS_1)
	return file.Image.Type == elf.ET_EXEC || elf.DynFlag1(flags)&(elf.DF_1_PIE|elf.DF_1_NODELETE) != 0 || file.Name == "[vdso]"
}

// isKeptBy reports whether a program, which may be nil, keeps a file loaded for as long as it runs. musl never unmaps a library.
func isKeptBy(program, file *unwind.File) bool {
	if program == nil || program == unwind.Unknown || program.Image.Interp == "" {
		return false
	}
	name, loader := cmp.Or(file.Image.Soname, path.Base(file.Name)), path.Base(program.Image.Interp)
	isNamed := func(needed string) bool { return path.Base(needed) == name }
	return file == program || name == loader || strings.HasPrefix(loader, "ld-musl-") || slices.ContainsFunc(program.Image.Needed, isNamed)
}

// fileFunc is plan.Unwinder's FileAt, for files that stay loaded. Only code mappings are tracked, so near has an address in
// each of those whose file may also hold at, newest first. The file is an *image.Image.
type fileFunc = func(at addr.Runtime, near []addr.Runtime, find findFunc) (any, addr.Link)

func (u *unwinder) fileAt(at addr.Runtime, near []addr.Runtime, find findFunc) (any, addr.Link) {
	u.resolver.mu.Lock()
	defer u.resolver.mu.Unlock()
	if file, link := u.holder(at, near, find); file != nil {
		file.Image.Keep(dwarf.Types)
		return file.Image, link
	}
	return nil, 0
}

// holder returns the file whose code or data is mapped at an address, or nil, and the link address there.
func (u *unwinder) holder(at addr.Runtime, near []addr.Runtime, find findFunc) (*unwind.File, addr.Link) {
	mappings := u.mappings(find)
	for _, code := range near {
		file, offset := mappings(code)
		if file == nil || file == unwind.Unknown {
			continue
		}
		link, ok := file.Image.CodeAddress(offset)
		link += addr.Link(at - code)
		if _, loaded := file.Image.LoadAt(link); ok && loaded {
			return file, link
		}
	}
	return nil, 0
}
