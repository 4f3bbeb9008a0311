package rust

import (
	"slices"

	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

var stringSlices = []string{"&str", "&mut str", "&std::path::Path", "&std::ffi::os_str::OsStr"}

// slice recognizes a reference to a slice or to a string slice, which rustc describes as a struct of a pointer and a length.
func slice(x lang.Operand) lang.View {
	switch {
	case x.Type.Lang != types.Rust:
		return nil
	case slices.Contains(stringSlices, x.Type.Tag):
		return lang.Text(x, "data_ptr", "length", lang.Byte)
	case x.Is("&[", "&mut ["):
		return lang.List(x, "data_ptr", "length", nil)
	}
	return nil
}
