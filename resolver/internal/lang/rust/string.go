package rust

import (
	"slices"

	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// ownedString recognizes String, and OsString and PathBuf, which on Linux are bytes too.
func ownedString(x lang.Operand) lang.View {
	if x.Type.Lang != types.Rust || !slices.Contains([]string{"alloc::string::String", "std::ffi::os_str::OsString", "std::path::PathBuf"}, x.Type.Tag) {
		return nil
	}
	return lang.Text(x, "pointer", "len", lang.Byte)
}
