package debugfile

import (
	"bytes"
	"fmt"
	"io"

	"github.com/ulikunitz/xz"

	"probescript/resolver/internal/object"
	"probescript/resolver/internal/wire"
)

// maxMiniDebugInfo is the most that .gnu_debugdata may hold, in bytes.
const maxMiniDebugInfo = 256 << 20

// mergeSymbols takes a program and its debug file, if it has one. If not, its MiniDebugInfo stands in.
func mergeSymbols(files []*object.File) ([]object.Symbol, error) {
	own, err := files[0].Symbols()
	if err != nil {
		return nil, err
	}
	var debug *object.File
	if len(files) > 1 {
		debug = files[1]
	} else if debug, err = miniDebugInfo(files[0]); debug == nil {
		return own, err
	}
	more, err := debug.Symbols()
	if err != nil {
		return nil, err
	}
	return object.MergeSymbols(own, more), nil
}

// miniDebugInfo returns the ELF file of symbols that .gnu_debugdata holds, or nil.
func miniDebugInfo(f *object.File) (*object.File, error) {
	const section = ".gnu_debugdata"
	packed, err := f.Section(section)
	if len(packed) == 0 {
		return nil, err
	}
	var image []byte
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err == nil {
		image, err = io.ReadAll(io.LimitReader(r, maxMiniDebugInfo+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, wire.Errorf(section, 0, "it cannot be inflated: %v", err))
	}
	if len(image) > maxMiniDebugInfo {
		return nil, fmt.Errorf("%s: %s inflates past the limit of %d MiB", f.Path, section, maxMiniDebugInfo>>20)
	}
	return object.Parse(fmt.Sprintf("%s (%s)", f.Path, section), image)
}
