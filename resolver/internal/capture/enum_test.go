package capture_test

import (
	"testing"

	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/types"
)

func variant(name string, value uint64, fields ...*types.Type) types.Variant {
	var members []types.Member
	for _, t := range fields {
		members = append(members, ct.Field("__0", t))
	}
	return types.Variant{Member: ct.Field(name, ct.Struct(types.Rust, name, members...)), Value: value}
}

func TestUninhabitedVariants(t *testing.T) {
	result := func(failure *types.Type) *types.Type {
		return ct.StructWith(types.Rust, "Result", 8, types.Layout{Variants: []types.Variant{variant("Err", 0, failure), variant("Ok", 0, ct.Long)}})
	}
	ct.Run(t, []ct.Case{
		{Name: "empty enum", Type: result(ct.StructWith(types.Rust, "Infallible", 0, types.Layout{Never: true})), Object: ct.Words(7), Want: "{7, variant=Ok}"},
		{Name: "never type", Type: result(ct.Struct(types.Rust, "!")), Object: ct.Words(7), Want: "{7, variant=Ok}"},
		{Name: "both possible", Type: result(ct.Long), Want: "<unsupported>"},
	})
}

func TestNicheTags(t *testing.T) {
	enum := func(variants ...types.Variant) *types.Type {
		return ct.StructWith(types.Rust, "Option", 8, types.Layout{Tag: &types.Member{Type: ct.Size}, Variants: variants})
	}
	none, some := variant("None", 0), variant("Some", 0, referenceTo(types.Rust, ct.Long))
	some.Default = true
	ct.Run(t, []ct.Case{
		{Name: "niche", Type: enum(none, some), Want: "None"},
		{Name: "any other value", Type: enum(none, some), Object: ct.Words(ct.Heap), Heap: ct.Words(7), Want: "{7, variant=Some}"},
		{Name: "no default", Type: enum(none), Object: ct.Words(1), Want: "<unreadable>"},
	})
}

func TestTagsOf128Bits(t *testing.T) {
	some := variant("Some", 0, ct.Long)
	some.Default = true
	layout := types.Layout{Tag: &types.Member{Type: types.Integer(16, false)}, Variants: []types.Variant{variant("None", 0), some}}
	option := ct.StructWith(types.Rust, "Option", 16, layout)
	ct.Run(t, []ct.Case{
		{Name: "niche", Type: option, Want: "None"},
		{Name: "low half", Type: option, Object: ct.Words(1, 0), Want: "{1, variant=Some}"},
		{Name: "high half", Type: option, Object: ct.Words(0, 1), Want: "{0, variant=Some}"},
	})
}
