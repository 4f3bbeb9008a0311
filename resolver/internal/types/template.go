package types

import (
	godwarf "debug/dwarf"
	"strconv"
	"strings"

	"probescript/resolver/internal/format/dwarf"
)

// fullName returns the qualified name of a type with its template arguments, and those of the classes around it. clang's
// -gsimple-template-names leaves them out of the names, to be rebuilt from the DIEs of the parameters.
func fullName(d dwarf.DIE, depth int) string {
	name := d.QualifiedName()
	if unit := d.Origin().Unit(); depth == 0 || languageOf(d) != C || unit.Language.IsC() || !strings.Contains(unit.Producer, "clang") {
		return name
	}
	if outer := d.Origin().Parent(); outer.Name() != "" && (outer.Tag() == godwarf.TagStructType || outer.Tag() == godwarf.TagClassType) {
		name = fullName(outer, depth-1) + "::" + d.Name()
	}
	if strings.Contains(d.Name(), "<") {
		return name
	}
	if args := templateArguments(d, depth-1); args != nil {
		name += "<" + strings.Join(args, ", ") + ">"
	}
	return name
}

// templateDepth bounds arguments inside arguments, of which a damaged file can make a cycle.
const templateDepth = 6

func templateArguments(d dwarf.DIE, depth int) []string {
	const tagGNUTemplateParameterPack, most = 0x4107, 8
	var args []string
	for child := range d.Children() {
		switch tag := child.Tag(); {
		case len(args) >= most:
			return args
		case tag == godwarf.TagTemplateTypeParameter:
			args = append(args, spell(child.Type(), depth))
		case tag == godwarf.TagTemplateValueParameter:
			n, _ := child.Own(godwarf.AttrConstValue).Int()
			args = append(args, strconv.FormatInt(n, 10))
		case tag == tagGNUTemplateParameterPack && depth > 0:
			args = append(args, templateArguments(child, depth-1)...)
		}
	}
	return args
}
