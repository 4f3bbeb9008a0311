package resolver

import (
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/target/locate"
)

// Names reports whether the TARGET of q names a file that a process has mapped. A spec without a TARGET names none,
// except that %unwind then names all.
func (q Query) Names(file File) bool {
	if q.namesAll() {
		return true
	}
	target, ok := q.fileTarget()
	return ok && locate.Means(target, locate.File(file), q.Programs.settings())
}

// Files returns the files that the TARGET of q names now, without resolving anything. One that is in another root and
// is not mapped has no Path.
func (q Query) Files() (files []File) {
	var found []locate.File
	if target, ok := q.fileTarget(); ok {
		found = locate.Find(target, located(q.Programs.Executables), located(q.Programs.Loaded), q.Programs.settings())
	} else if q.namesAll() {
		found = locate.All(located(q.Programs.Executables), located(q.Programs.Loaded), q.Programs.settings())
	}
	for _, f := range found {
		files = append(files, File(f))
	}
	return files
}

// namesAll reports whether q is for all the files of the traced programs.
func (q Query) namesAll() bool {
	s, err := spec.Parse(q.Spec)
	return err == nil && s.Kind == spec.Unwind && s.Target == ""
}

// fileTarget returns the TARGET, if there is one and it is a program or a library.
func (q Query) fileTarget() (string, bool) {
	s, err := spec.Parse(q.Spec)
	return s.Target, err == nil && s.Target != "" && !inKernel(s.Target)
}

func (p Programs) settings() []locate.Setting {
	list := make([]locate.Setting, len(p.Settings))
	for i, s := range p.Settings {
		list[i] = locate.Setting(s)
	}
	return list
}
