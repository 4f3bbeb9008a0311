package image

import (
	"slices"
	"strings"

	"probescript/resolver/internal/types"
)

// libc returns the C library that the file links to, or contains. A static one is known by a function of its start-up code.
func (img *Image) libc() types.Libc {
	switch {
	case slices.Contains(img.Needed, "libc.so.6"):
		return types.Glibc
	case strings.Contains(img.Interp, "ld-musl-") || slices.ContainsFunc(img.Needed, func(name string) bool { return strings.HasPrefix(name, "libc.musl-") }):
		return types.Musl
	case len(img.Needed) > 0 || img.Kernel != nil:
		return types.UnknownLibc
	}
	for _, s := range img.Symbols() {
		switch s.Name {
		case "__libc_setup_tls":
			return types.Glibc
		case "__init_libc":
			return types.Musl
		}
	}
	return types.UnknownLibc
}
