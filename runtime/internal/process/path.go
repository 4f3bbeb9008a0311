package process

import "probescript/internal/addr"

// PathAt returns the Path and the Name of the file that a process had mapped at an address, at a time on the clock of perf.Now.
// They are "" if there was none.
func (t *Tracker) PathAt(pid int, at addr.Runtime, time uint64) (path, name string) {
	t.CatchUp()
	if file := t.SpaceAt(pid, time).Find(at).File; file != nil {
		return file.Path(), file.Name
	}
	return "", ""
}
