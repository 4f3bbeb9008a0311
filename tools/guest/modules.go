package guest

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ulikunitz/xz"
)

// moduleName gives the name that a module's file has in the kernel.
func moduleName(file string) string {
	name, _, _ := strings.Cut(filepath.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// loadOrder returns the files of these modules and of those that they need, relative to Modules, each after its
// dependencies. A module that is built into the kernel has none.
func (i Image) loadOrder(names []string) ([]string, error) {
	builtIn, err := os.ReadFile(filepath.Join(i.Modules, "modules.builtin"))
	if err != nil {
		return nil, err
	}
	done, files := map[string]bool{}, map[string]string{}
	for file := range strings.FieldsSeq(string(builtIn)) {
		done[moduleName(file)] = true
	}
	err = fs.WalkDir(os.DirFS(i.Modules), "kernel", func(file string, _ fs.DirEntry, err error) error {
		if strings.Contains(file, ".ko") {
			files[moduleName(file)] = file
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var order []string
	var visit func(names []string) error
	visit = func(names []string) error {
		for _, name := range names {
			if name = moduleName(name); done[name] {
				continue
			}
			done[name] = true
			file, found := files[name]
			if !found {
				return fmt.Errorf("%s has no module %q", i.Release, name)
			}
			needs, err := moduleNeeds(filepath.Join(i.Modules, file))
			if err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			if err := visit(needs); err != nil {
				return err
			}
			order = append(order, file)
		}
		return nil
	}
	err = visit(names)
	return order, err
}

// moduleNeeds reads a module's dependencies from its .modinfo section.
func moduleNeeds(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(path, ".xz") {
		reader, err := xz.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		if data, err = io.ReadAll(reader); err != nil {
			return nil, err
		}
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	info, err := file.Section(".modinfo").Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, found := strings.CutPrefix(field, "depends="); found {
			return slices.DeleteFunc(strings.Split(list, ","), func(name string) bool { return name == "" }), nil
		}
	}
	return nil, err
}
