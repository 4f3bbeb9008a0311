package types

// isWideChar reports whether a base type or a typedef of this name is the code unit of wide strings.
//
// Heuristic: wide characters. C++ has them as base types, and C as typedefs of integers, so only the name tells. On Linux
// a unit of 2 bytes is UTF-16, as wchar_t is under -fshort-wchar, and one of 4 bytes is UTF-32.
func isWideChar(name string, t *Type) bool {
	return t.Lang == C && t.Kind == Int && (t.Size == 2 || t.Size == 4) && (name == "wchar_t" || name == "char16_t" || name == "char32_t")
}

// IsCharacter reports whether an array of this type, or what a pointer to it leads to, is a string.
func (t *Type) IsCharacter() bool { return t.Char || t.WideChar }

// WideChar returns the usual type for one of the names of wide characters, or nil for any other name.
func WideChar(name string) *Type {
	t := Type{Kind: Int, Size: 4, Signed: name == "wchar_t", WideChar: true}
	if name == "char16_t" {
		t.Size = 2
	}
	if !isWideChar(name, &t) {
		return nil
	}
	return named(name, t)
}
