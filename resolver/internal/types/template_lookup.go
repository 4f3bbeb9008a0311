package types

import (
	"cmp"
	godwarf "debug/dwarf"
	"slices"
	"strings"

	"probescript/resolver/internal/format/dwarf"
)

// instanceNamed finds a type by a name that has template arguments, however those are spelled. Arguments that have their
// default value may be left out, and so may the outer namespaces if only one type then fits.
func (r *Reader) instanceNamed(name string, near *dwarf.Unit, depth int) dwarf.DIE {
	wanted := canonicalName(name, func(arg string) string { return r.argumentNamed(arg, near, depth-1) })
	stem, _, _ := cutArguments(wanted)
	stem = stem[strings.LastIndexByte(stem, ':')+1:]
	var exact, partial []dwarf.DIE
	for _, d := range r.data.Types(func(n string) bool {
		rest, ok := strings.CutPrefix(n, stem)
		return ok && (rest == "" || rest[0] == '<')
	}) {
		switch names := canonicalNames(d); {
		case slices.Contains(names, wanted):
			exact = append(exact, d)
		case strings.HasPrefix(names[0], "std::__cxx1998::"): // the base of a container of _GLIBCXX_DEBUG
		case slices.ContainsFunc(names, func(n string) bool { return strings.HasSuffix(n, "::"+wanted) }):
			partial = append(partial, d)
		}
	}
	if exact == nil {
		exact = partial
	}
	var best dwarf.DIE
	for _, d := range exact {
		// Without their inline namespaces, the types of two ABIs have one name.
		if d.Parent().QualifiedName() != exact[0].Parent().QualifiedName() || canonicalNames(d)[0] != canonicalNames(exact[0])[0] {
			return dwarf.DIE{}
		}
		if !best.Valid() || d.Unit() == near && best.Unit() != near {
			best = d
		}
	}
	return best
}

// argumentNamed returns the canonical name of a template's argument, with typedefs resolved as a compiler resolves them.
func (r *Reader) argumentNamed(name string, near *dwarf.Unit, depth int) string {
	if depth <= 0 {
		return canonicalName(name, nil)
	}
	inner := func(arg string) string { return r.argumentNamed(arg, near, depth-1) }
	d := r.instanceNamed(name, near, depth)
	for i := 0; d.Valid() && d.Tag() == godwarf.TagTypedef && i < MaxNesting; i++ {
		target := d.Type()
		if target.Valid() && target.Tag() == godwarf.TagPointerType {
			_, args, _ := cutArguments(canonicalName("<"+spell(target, MaxNesting)+">", inner))
			return strings.Join(args, ",")
		}
		if !target.Valid() || target.Name() == "" { // a struct without a name goes by its typedef's
			break
		}
		d = target
	}
	if !d.Valid() {
		return canonicalName(cmp.Or(r.standardInteger(name), name), inner)
	}
	return canonicalNames(d)[0]
}

// standardInteger returns the type that Linux gives a name such as uint64_t, or "" for any other name. A compiler may drop a
// typedef that only a template's argument uses.
func (r *Reader) standardInteger(name string) string {
	word, longest := "long", "long"
	if r.cpu.WordSize == 4 {
		word, longest = "int", "long long"
	}
	return map[string]string{
		"int8_t": "signed char", "int16_t": "short", "int32_t": "int", "int64_t": longest,
		"uint8_t": "unsigned char", "uint16_t": "unsigned short", "uint32_t": "unsigned", "uint64_t": "unsigned " + longest,
		"size_t": "unsigned " + word, "uintptr_t": "unsigned " + word, "ptrdiff_t": word, "intptr_t": word,
	}[strings.TrimPrefix(name, "std::")]
}

// canonicalNames returns the canonical name of a type, and then those without the arguments that have their default value.
func canonicalNames(d dwarf.DIE) []string {
	full := fullName(d, templateDepth)
	names := []string{canonicalName(full, nil)}
	template, args, ok := cutArguments(full)
	if !ok {
		return names
	}
	var isDefault []bool
	for child := range d.Children() {
		if tag := child.Tag(); tag == godwarf.TagTemplateTypeParameter || tag == godwarf.TagTemplateValueParameter {
			isDefault = append(isDefault, child.Own(godwarf.AttrDefaultValue).Flag())
		}
	}
	for n := len(args) - 1; len(isDefault) == len(args) && n >= 0 && isDefault[n]; n-- {
		names = append(names, canonicalName(template+"<"+strings.Join(args[:n], ",")+">", nil))
	}
	return names
}
