package resolver

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/btf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/kallsyms"
	"probescript/resolver/internal/types"
)

// Kernel is the files in which a running kernel describes itself. None is read until a spec needs it.
type Kernel struct {
	Machine elf.Machine
	// Root holds its proc and sys.
	Root fs.FS
	// Events opens the folder events of its tracefs. The Resolver closes it.
	Events func() (*os.Root, error)
}

// runningKernel reads the files of a Kernel, and caches what is slow to read.
type runningKernel struct {
	*Kernel
	// modules lists the names and addresses of the modules that were loaded when the cache was filled.
	modules string
	table   *kallsyms.Table
	types   map[string]*btf.Types
	// sources holds nil for a module, or for vmlinux, whose DWARF is not at hand.
	sources map[string]*source
}

// running returns the running kernel, if the Config has one.
func (r *Resolver) running() (*runningKernel, error) {
	if r.config.Kernel == nil {
		return nil, errors.New("this Resolver knows no running kernel; set Config.Kernel")
	}
	listing, _ := fs.ReadFile(r.config.Kernel.Root, "proc/modules") // a kernel without modules has none
	var modules strings.Builder
	for line := range strings.Lines(string(listing)) {
		if f := strings.Fields(line); len(f) > 5 {
			modules.WriteString(f[0] + f[5])
		}
	}
	if r.live == nil || r.live.modules != modules.String() {
		r.live = &runningKernel{Kernel: r.config.Kernel, modules: modules.String(), types: map[string]*btf.Types{}, sources: map[string]*source{}}
	}
	return r.live, nil
}

// cpu returns the description of its CPU.
func (k *runningKernel) cpu() (*arch.CPU, error) {
	if k.Machine != elf.EM_X86_64 && k.Machine != elf.EM_AARCH64 {
		return nil, errors.New("only x86-64 and arm64 kernels can be probed")
	}
	return arch.ByELF(k.Machine, elf.ELFCLASS64, elf.ELFDATA2LSB)
}

// release returns what uname -r prints, or "".
func (k *runningKernel) release() string {
	text, _ := fs.ReadFile(k.Root, "proc/sys/kernel/osrelease")
	return strings.TrimSpace(string(text))
}

// moduleName returns the kernel's name for the module that a TARGET means, or "" for "kernel".
func moduleName(target string) string {
	name, _, isModule := strings.Cut(path.Base(target), ".ko")
	if !isModule {
		return ""
	}
	return strings.ReplaceAll(name, "-", "_")
}

// targetOf returns the TARGET that means a module, or vmlinux for "".
func targetOf(module string) string {
	if module == "" {
		return "kernel"
	}
	return module + ".ko"
}

// isLoaded reports whether a module is loaded. It is false for one that is built in.
func (k *runningKernel) isLoaded(module string) bool {
	_, err := fs.Stat(k.Root, "sys/module/"+module+"/initstate")
	return err == nil
}

// buildID returns the build id of a loaded module, or of vmlinux for "". It is nil if the kernel does not say.
func (k *runningKernel) buildID(module string) []byte {
	name := "sys/kernel/notes"
	if module != "" {
		name = "sys/module/" + module + "/notes/.note.gnu.build-id"
	}
	notes, _ := fs.ReadFile(k.Root, name)
	return elffile.BuildIDIn(notes, 4)
}

// section returns where a section of a loaded module lies, such as ".text".
func (k *runningKernel) section(module, name string) (addr.Runtime, error) {
	text, err := fs.ReadFile(k.Root, "sys/module/"+module+"/sections/"+name)
	if err != nil {
		return 0, err
	}
	at, err := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 64)
	if at == 0 {
		return 0, cmp.Or(err, kallsyms.ErrHidden)
	}
	return addr.Runtime(at), nil
}

// symbols returns its symbols, with those of its modules.
func (k *runningKernel) symbols() (*kallsyms.Table, error) {
	if k.table == nil {
		text, err := fs.ReadFile(k.Root, "proc/kallsyms")
		if err != nil {
			return nil, fmt.Errorf("the kernel's symbols cannot be read (it needs CONFIG_KALLSYMS): %w", err)
		}
		k.table = kallsyms.Parse(string(text))
	}
	return k.table, nil
}

// btf returns the types of a module, or of vmlinux for "".
func (k *runningKernel) btf(module string) (*btf.Types, error) {
	if known := k.types[module]; known != nil {
		return known, nil
	}
	data, err := fs.ReadFile(k.Root, "sys/kernel/btf/"+cmp.Or(module, "vmlinux"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no BTF (CONFIG_DEBUG_INFO_BTF)", targetOf(module))
	}
	var base, read *btf.Types
	if module != "" && err == nil {
		base, err = k.btf("")
	}
	if err == nil {
		read, err = btf.Parse(data, base)
	}
	k.types[module] = read
	return read, err
}

// typesOf finds types by name in a module, if there is one with BTF, and in vmlinux.
func (k *runningKernel) typesOf(module string) func(string) (*types.Type, error) {
	return func(name string) (*types.Type, error) {
		known, err := k.btf(module)
		if err != nil {
			if known, err = k.btf(""); err != nil {
				return nil, fmt.Errorf("the type %q cannot be found: %w", name, err)
			}
		}
		return known.Named(name)
	}
}
