package types

import (
	"reflect"

	"probescript/resolver/internal/format/dwarf"
)

// The attributes that Go's linker adds to DWARF.
const attrGoKind, attrGoKey, attrGoElem = 0x2900, 0x2901, 0x2902

// goTypedef marks a map or a channel. The linker describes each as a typedef of a pointer to the runtime's own struct.
func (r *Reader) goTypedef(d dwarf.DIE, t *Type) {
	switch kind := reflect.Kind(number(d, attrGoKind)); kind {
	case reflect.Map:
		t.GoKind, t.layout = kind, func() *Layout {
			return &Layout{Params: []*Type{r.Read(d.Own(attrGoKey).Ref()), r.Read(d.Own(attrGoElem).Ref())}}
		}
	case reflect.Chan:
		t.GoKind = kind
	}
}
