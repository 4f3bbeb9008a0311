package kernel

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/inflate"
)

// maxModule is the most that a compressed module may hold, in bytes.
const maxModule = 1 << 30

// inflaters are the formats of compressed modules, by suffix.
var inflaters = map[string]inflate.Method{".gz": inflate.Gzip, ".xz": inflate.XZ, ".zst": inflate.Zstd}

var moduleSuffix = regexp.MustCompile(`\.ko(\.(gz|xz|zst|debug))?$`)

// NameOf returns the kernel's name for the module at a path, in which - and _ are alike. It is false if the path does
// not end as a module's does.
func NameOf(path string) (string, bool) {
	return strings.ReplaceAll(moduleSuffix.ReplaceAllString(filepath.Base(path), ""), "-", "_"), moduleSuffix.MatchString(path)
}

// Open is elffile.Open for a file that may be compressed.
func Open(path string) (*elffile.File, error) {
	method, compressed := inflaters[filepath.Ext(path)]
	if !compressed {
		return elffile.Open(path)
	}
	packed, err := elffile.ReadFile(path, maxModule)
	if err != nil {
		return nil, err
	}
	image, err := method.Read(packed, min(maxModule, inflate.Limit(len(packed))))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be inflated: %w", path, err)
	}
	return elffile.Parse(path, image)
}

// Is reports whether f is vmlinux or a module.
func Is(f *elffile.File) bool {
	if f.Type == elf.ET_REL {
		return f.SectionHeader(".modinfo") != nil
	}
	return f.Interp == "" && f.SectionHeader(".init.text") != nil && f.SectionHeader(".init.data") != nil
}

// ModuleName returns the name under which a module loads, whatever its file is called.
func ModuleName(f *elffile.File) string {
	if name := modinfo(f, "name"); name != "" {
		return name
	}
	name, _ := NameOf(f.Path)
	return name
}

func modinfo(f *elffile.File, key string) string {
	data, _ := f.Section(".modinfo")
	for entry := range strings.SplitSeq(string(data), "\x00") {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			return value
		}
	}
	return ""
}

// Release returns what uname -r prints under the kernel that f is, or was built for. It is "" if f does not say.
func Release(f *elffile.File) string {
	text := modinfo(f, "vermagic")
	if f.Type != elf.ET_REL {
		symbols, _ := f.Symbols()
		for _, s := range symbols {
			if s.Name == "linux_banner" {
				text = strings.TrimPrefix(string(f.Bytes(s.Addr, int(min(s.Size, 128)))), "Linux version ")
			}
		}
	}
	release, _, _ := strings.Cut(text, " ")
	if !filepath.IsLocal(release) {
		return ""
	}
	return release
}
