package resolver

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/kallsyms"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/debugfile"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/target/kernel"
)

// errNoKernelDWARF is wrapped by the error for a "kernel" or a module whose debug information was found nowhere.
var errNoKernelDWARF = errors.New("no debug information")

// kernelKey tells apart the images of the kernel's files: a module is laid out anew each time that it is loaded.
type kernelKey struct {
	target string
	text   addr.Runtime
}

// openKernel is the image of vmlinux or of a module, with the state of its file when it was opened.
type openKernel struct {
	image *image.Image
	info  os.FileInfo
}

// kernelTarget opens "kernel" or a module. If tracing is set, a module is laid out at the addresses where it is loaded.
func (r *Resolver) kernelTarget(name string, tracing bool) (target, error) {
	live, _ := r.running() // files can be read without one
	key := kernelKey{target: name}
	if module := moduleName(name); tracing && live != nil && module != "" {
		key.text, _ = live.section(module, ".text")
	}
	open, ok := r.kernels[key]
	if !ok || !open.isCurrent() {
		var err error
		if name == "kernel" {
			open.image, err = r.openVmlinux(live)
		} else {
			open.image, err = r.openModule(name, live, tracing)
		}
		if err != nil {
			return target{}, err
		}
		open.info, _ = os.Stat(open.image.Path)
		r.kernels[key] = open
	}
	return target{&sites.Finder{Image: open.image, Sources: &r.sources}, open.image.Path}, nil
}

func (o openKernel) isCurrent() bool {
	info, err := os.Stat(o.image.Path)
	return err == nil && o.info != nil && isUnchanged(o.info, info)
}

func (r *Resolver) debugOptions() debugfile.Options {
	return debugfile.Options{Dirs: r.config.DebugDirs, Progress: r.config.Progress}
}

func (r *Resolver) openVmlinux(live *runningKernel) (*image.Image, error) {
	if path := r.config.Vmlinux; path != "" {
		file, err := elffile.Open(path)
		if err != nil || file.Type == elf.ET_REL || !kernel.Is(file) {
			return nil, fmt.Errorf("--vmlinux takes the kernel's uncompressed ELF file: %w", cmp.Or(err, fmt.Errorf("%s is not one", path)))
		}
		return r.withDWARF(file, nil, r.debugOptions())
	}
	if live == nil {
		return nil, errors.New("no kernel is known; name its file with --vmlinux")
	}
	search := kernel.Search{Release: live.release(), Dirs: r.config.DebugDirs}
	file, missing := debugfile.Whole("vmlinux", live.buildID(""), search.Vmlinux(), r.debugOptions())
	if file == nil {
		return nil, lacksDWARF("the kernel", search.Release, missing)
	}
	return image.OfKernel(file, nil, r.debugOptions())
}

func lacksDWARF(what, release string, missing []string) error {
	// List first the files that exist but were rejected, since their reasons help most.
	slices.SortStableFunc(missing, func(a, b string) int { return strings.Count(b, " (") - strings.Count(a, " (") })
	return fmt.Errorf("%s has %w (looked for %s); install the debug package (Debian: linux-image-%s-dbg; "+
		"Ubuntu: linux-image-%[4]s-dbgsym; Fedora: kernel-debuginfo), or give --vmlinux or --debug-dir", what, errNoKernelDWARF, suggest.List(missing), release)
}

func (r *Resolver) withDWARF(file *elffile.File, loaded elffile.Layout, options debugfile.Options) (*image.Image, error) {
	img, err := image.OfKernel(file, loaded, options)
	if err == nil && img.DWARF() == nil {
		return nil, cmp.Or(img.Err(), lacksDWARF(file.Name, cmp.Or(kernel.Release(file), "RELEASE"), img.Debug.Missing()))
	}
	return img, err
}

// openModule opens a module by its path, or else the best file of its name.
func (r *Resolver) openModule(name string, live *runningKernel, tracing bool) (*image.Image, error) {
	var file *elffile.File
	var err error
	if strings.Contains(name, "/") {
		if file, err = kernel.Open(name); errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("%w: %s", ErrNoTarget, name)
		}
	} else {
		file, err = r.findModule(moduleName(name), live, tracing)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close() // the image has a copy
	if file.Type != elf.ET_REL || !kernel.Is(file) {
		return nil, fmt.Errorf("%s is not a kernel module", file.Name)
	}
	module, options, loaded := kernel.ModuleName(file), r.debugOptions(), elffile.Layout{}
	if !dwarf.Present(file) {
		options.Candidates = kernel.Search{Release: kernel.Release(file), Dirs: r.config.DebugDirs}.Module(module)
	}
	for _, s := range file.Sections {
		// The kernel lists the per-CPU section at an address that means nothing.
		if tracing && live != nil && s.Flags&elf.SHF_ALLOC != 0 && s.Name != ".data..percpu" {
			if at, err := live.section(module, s.Name); err == nil {
				loaded[s.Name] = addr.Link(at)
			}
		}
	}
	return r.withDWARF(file, loaded, options)
}

// findModule prefers the file that was loaded, and then one with DWARF. Its release is that of --vmlinux, if there is one.
func (r *Resolver) findModule(module string, live *runningKernel, tracing bool) (*elffile.File, error) {
	search := kernel.Search{Dirs: r.config.DebugDirs}
	var id []byte
	if r.config.Vmlinux != "" && !tracing {
		vmlinux, err := elffile.Open(r.config.Vmlinux)
		if err != nil {
			return nil, err
		}
		search.Release = kernel.Release(vmlinux)
		vmlinux.Close()
	} else if live != nil {
		search.Release, id = live.release(), live.buildID(module)
	}
	var best *elffile.File
	var failure error
	most := 0
	for _, path := range search.Module(module) {
		file, err := kernel.Open(path)
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		score := 0
		for _, good := range []bool{id == nil || bytes.Equal(id, file.BuildID), file.Has(".modinfo"), dwarf.Present(file), true} {
			if score *= 2; good {
				score++
			}
		}
		if score > most {
			best, file, most = file, best, score
		}
		if file != nil {
			file.Close()
		}
	}
	switch {
	case best != nil:
		return best, nil
	case failure != nil:
		return nil, failure
	case search.IsBuiltIn(module):
		return nil, fmt.Errorf(`%s is built into this kernel; write "kernel:" in place of "%[1]s.ko:"`, module)
	case live != nil && live.isLoaded(module):
		return nil, fmt.Errorf(`the module %s has %w: it is loaded, but its file is not in this folder or under /lib/modules/%s; give its path, as in "./%[1]s.ko:"`,
			module, errNoKernelDWARF, search.Release)
	}
	return nil, fmt.Errorf("there is no module %s in this folder, a --debug-dir or /lib/modules/%s; give its path", module, search.Release)
}

// checkRunning fails unless a file is the very build of the kernel or module that is running.
func (r *Resolver) checkRunning(k *kernel.File) error {
	live, err := r.running()
	if err != nil {
		return err
	}
	what := "the running kernel"
	if k.Module != "" {
		if what = "the loaded module " + k.Module; !live.isLoaded(k.Module) {
			return fmt.Errorf("the module %s is not loaded; load it first, with modprobe or insmod", k.Module)
		}
	}
	switch id := live.buildID(k.Module); {
	case id == nil || k.BuildID == nil:
		return fmt.Errorf("no build id shows that %s is %s, so its probes might land inside instructions; link it with --build-id", k.File.Name, what)
	case !bytes.Equal(id, k.BuildID):
		return fmt.Errorf("%s has the build id %x, but %s has %x; use the file of that very build", k.File.Name, k.BuildID, what, id)
	}
	if k.Module == "" && live.modules != "" { // the kernel looks a bare name up in its modules too
		k.Shared = func(name string) bool {
			table, err := live.symbols()
			return err == nil && slices.ContainsFunc(table.Named("", name), func(s kallsyms.Symbol) bool { return !table.IsUnique(s) })
		}
	}
	return nil
}
