package rust

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// ownedString recognizes String.
func ownedString(x lang.Operand) lang.View {
	if x.Type.Lang != types.Rust || x.Type.Tag != "alloc::string::String" {
		return nil
	}
	return lang.Text(x, "pointer", "len", lang.Byte)
}
