package debugfile

import (
	"fmt"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/inflate"
	"probescript/resolver/internal/format/wire"
)

// maxMiniDebugInfo is the most that .gnu_debugdata may hold, in bytes.
const maxMiniDebugInfo = 256 << 20

// mergeSymbols takes a program and its debug file, if it has one. If not, its MiniDebugInfo stands in.
func mergeSymbols(files []*elffile.File) ([]elffile.Symbol, error) {
	own, err := files[0].Symbols()
	if err != nil {
		return nil, err
	}
	var debug *elffile.File
	if len(files) > 1 {
		debug = files[1]
	} else if debug, err = miniDebugInfo(files[0]); debug == nil {
		return own, err
	}
	more, err := debug.Symbols()
	if err != nil {
		return nil, err
	}
	return elffile.MergeSymbols(own, more), nil
}

// miniDebugInfo returns the ELF file of symbols that .gnu_debugdata holds, or nil.
func miniDebugInfo(f *elffile.File) (*elffile.File, error) {
	const section = ".gnu_debugdata"
	packed, err := f.Section(section)
	if len(packed) == 0 {
		return nil, err
	}
	image, err := inflate.Method(inflate.XZ).Read(packed, min(maxMiniDebugInfo, inflate.Limit(len(packed))))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, wire.Errorf(section, 0, "it cannot be inflated: %v", err))
	}
	return elffile.Parse(fmt.Sprintf("%s (%s)", f.Name, section), image)
}
