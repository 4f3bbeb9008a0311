package locate

import (
	"os"
	"slices"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/rooted"
)

// AnyLibrary reports whether match holds for a library of a program, if it is started in a setting: one that it is
// linked with, directly or indirectly, or that LD_PRELOAD, LD_AUDIT or /etc/ld.so.preload names.
// Each file is closed afterwards.
func AnyLibrary(program *elffile.File, settings []Setting, match func(*elffile.File) bool) bool {
	if len(settings) == 0 {
		settings = []Setting{{Dir: ".", Env: os.Environ()}}
	}
	return slices.ContainsFunc(settings, func(s Setting) bool {
		matched := false
		_, done := search{Setting: s, root: rooted.Root(s.Root)}.loaderOf(program).walk(func(_ string, library *elffile.File) bool {
			matched = match(library)
			return matched
		})
		done()
		return matched
	})
}

// libraries returns those that AnyLibrary visits for a program. One that is linked dynamically also has its dynamic linker, and
// libgcc_s, which glibc loads to unwind a thread.
func libraries(exe File, settings []Setting) (all []File) {
	program, err := elffile.Open(exe.Path)
	if err != nil {
		return nil
	}
	defer program.Close()
	program.Path = exe.Name
	setting := Setting{Root: exe.Root, Dir: ".", Env: os.Environ()}
	if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Root == exe.Root }); i >= 0 {
		setting = settings[i]
	}
	l := search{Setting: setting, root: rooted.Root(exe.Root)}.loaderOf(program)
	files, done := l.walk(func(string, *elffile.File) bool { return false })
	defer done()
	for _, library := range files[1:] {
		all = append(all, l.file(library.Path))
	}
	if program.Interp != "" {
		all = append(all, l.file(program.Interp))
	}
	if len(all) == 0 {
		return nil
	}
	if unwinder := l.firstFor(program.CPU, l.candidates("libgcc_s.so.1", files[0])); unwinder != nil {
		defer unwinder.Close()
		all = append(all, l.file(unwinder.Path))
	}
	return all
}

// All returns the executables, all that they have loaded, and the libraries that they will load as they start.
func All(executables, loaded []File, settings []Setting) []File {
	all := slices.Concat(executables, loaded)
	for _, exe := range executables {
		for _, library := range libraries(exe, settings) {
			isMapped := func(f File) bool { return f.Root == library.Root && f.Name == rooted.Root(f.Root).Real(library.Name) }
			if !slices.ContainsFunc(all, isMapped) {
				all = append(all, library)
			}
		}
	}
	return among(all, func(File) bool { return true })
}
