package rust

import (
	"strings"

	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// IsBox reports whether the name of a pointer type is that of a Box. rustc describes the Box of a sized type as a plain
// pointer and not as a struct, so the reader of types asks this, and treats it as a reference.
func IsBox(name string) bool { return strings.HasPrefix(name, "alloc::boxed::Box<") }

// boxedSlice recognizes Box<str> and Box<[T]>, which rustc describes as a struct of a pointer and a length.
func boxedSlice(x lang.Operand) lang.View {
	switch {
	case x.Type.Lang != types.Rust:
		return nil
	case x.Is("alloc::boxed::Box<str,"):
		return lang.Text(x, "data_ptr", "length", lang.Byte)
	case x.Is("alloc::boxed::Box<["):
		return lang.List(x, "data_ptr", "length", nil)
	}
	return nil
}
