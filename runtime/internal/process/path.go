package process

import "probescript/internal/addr"

// PathAt returns the Path of the file that a process had mapped at an address, at a time on the clock of perf.Now; or "".
func (t *Tracker) PathAt(pid int, at addr.Runtime, time uint64) string {
	t.CatchUp()
	if file := t.SpaceAt(pid, time).Find(at).File; file != nil {
		return file.Path()
	}
	return ""
}
