package types

// Described returns t under a name, for a description other than DWARF. Its element and its layout, either of which
// may be nil, are read when they are asked for.
func Described(name string, t Type, elem func() *Type, layout func() *Layout) *Type {
	t.elem, t.layout = elem, layout
	return named(name, t)
}

// Renamed returns the type under another name, as a typedef or a qualifier gives it.
func (t *Type) Renamed(name string) *Type { return named(name, *t) }

// ArrayOf returns the type of an array, whose count may be Unknown.
func ArrayOf(elem *Type, count int64) *Type {
	t := Type{Kind: Array, Size: Unknown, Count: count, elem: func() *Type { return elem }}
	if count >= 0 && elem.Size >= 0 && (count == 0 || elem.Size < 1<<48/count) {
		t.Size = count * elem.Size
	}
	return named(elem.String()+brackets(count), t)
}
