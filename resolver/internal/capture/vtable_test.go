package capture_test

import (
	"fmt"
	"sync"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/plan"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/types"
)

// madeUpVtables is the tables of a file in which every class derives from every other.
type madeUpVtables struct {
	sync.Mutex
	tables []types.Vtable
}

func (*madeUpVtables) Link(runtime plan.Expr) plan.Expr   { return runtime }
func (v *madeUpVtables) Subclasses(string) []types.Vtable { return v.tables }
func (v *madeUpVtables) TraitVtables() []types.Vtable     { return v.tables }

func (v *madeUpVtables) ClassesAt(pointer addr.Link) []string {
	for _, table := range v.tables {
		if table.Pointers.Contains(pointer) {
			return table.Names
		}
	}
	return nil
}

func TestPlannedTypes(t *testing.T) {
	const classes, object, text = 100, ct.Object + 8, ct.Object + 32
	vptr := ct.Field("_vptr.Base", ct.Ptr(types.VoidType))
	vptr.Artificial = true
	base := ct.Struct(types.C, "Base", vptr, ct.Field("id", ct.Long))
	char, _ := types.Builtin("char", 8)
	vtableOf := func(class uint64) uint64 { return ct.Heap + 16 + 32*class }
	file := &madeUpVtables{}
	for i := range uint64(classes) {
		class := ct.Struct(types.C, fmt.Sprint("D", i), types.Member{Type: base, Base: true}, ct.Field("name", ct.Ptr(char)))
		at := addr.Link(vtableOf(i))
		file.tables = append(file.tables, types.Vtable{
			Pointers: addr.Range{Low: at, High: at + 8}, Names: []string{class.Tag}, Size: class.Size, Type: func() *types.Type { return class },
		})
	}
	of := func(class uint64) string { return ct.Words(object, vtableOf(class), 7, text) + "abc" }
	x := ct.Ptr(base)
	ct.Run(t, []ct.Case{
		{Name: "an early type", Type: x, Vtables: file, Object: of(0), Expr: "*x", Want: `{id=7, name="abc"}`},
		{Name: "a late type", Type: x, Vtables: file, Object: of(classes - 1), Expr: "*x", Want: `{id=7, name=<unsupported>}`},
		{Name: "the name of a late type", Type: x, Vtables: file, Object: of(classes - 1), Expr: "$type(x)", Want: `"D99"`},
		{Name: "an unknown vtable", Type: x, Vtables: file, Object: of(classes), Expr: "*x", Want: `{id=7, ...}`},
		{Name: "the name of an unknown vtable", Type: x, Vtables: file, Object: of(classes), Expr: "$type(x)", Want: `<unsupported>`},
		{Name: "an offset that no class has", Type: x, Vtables: file, Object: of(0), Heap: ct.Words(8), Expr: "*x", Want: `{id=7, ...}`},
		{Name: "raw", Type: x, Vtables: file, Object: of(0), Expr: "*x:raw", Want: `{id=7}`},
		{Name: "null", Type: x, Vtables: file, Expr: "*x", Want: `<null>`},
		{Name: "no dynamic type", Type: ct.Ptr(ct.Long), Vtables: file, Expr: "$type(x)", Want: "error: has no dynamic type"},
	})
}
