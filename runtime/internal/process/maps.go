package process

import (
	"math"
	"slices"
	"time"

	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
)

// readCode returns the executable regions of a process: none if it has gone, or is not ours to read.
func readCode(pid int) []procfs.Region {
	regions, _ := procfs.Maps(pid)
	regions = slices.DeleteFunc(regions, func(r procfs.Region) bool { return !r.Executable })
	if start, end := findVDSO(pid); start != 0 {
		regions = append(regions, procfs.Region{Start: start, End: end, Executable: true, Name: vdsoName})
	}
	return regions
}

// poll takes the place of the records: what has changed in /proc since the last look has changed now.
func (t *Tracker) poll(p *process) {
	regions := readCode(p.pid)
	if len(regions) == 0 {
		return
	}
	im, now := p.image, perf.Now()
	shown := make([]mapping, len(regions))
	for i, r := range regions {
		shown[i] = t.history.mappingOf(p.pid, r)
	}
	for _, m := range im.polled {
		if !slices.Contains(shown, m) {
			im.add(now, mapping{start: m.start, end: m.end, unmapped: true})
		}
	}
	for _, m := range shown {
		if !slices.Contains(im.polled, m) {
			im.add(now, m)
		}
	}
	im.polled = shown
	t.config.Changed(p.pid)
}

// pollAll polls the processes. Notice tells of the files that the covered ones map, and waits for the lock meanwhile.
// So those are given no more than a twentieth of the time, however many they are, and so are the
// others unless all is set.
func (t *Tracker) pollAll(all bool) {
	began := time.Now()
	due := began.After(t.nextPoll)
	for _, p := range t.live {
		if due || p.covered == 0 && all {
			t.poll(p)
		}
	}
	if due {
		t.nextPoll = began.Add(20 * time.Since(began))
	}
}

func (t *Tracker) lacksMappings(p *process) bool {
	return t.stream != nil && t.history.isIncomplete(p.image)
}

// completeAll reads the mappings of the processes that may lack some.
func (t *Tracker) completeAll() {
	var lacking []*process
	t.mu.Lock()
	for _, p := range t.live {
		if t.lacksMappings(p) {
			lacking = append(lacking, p)
		}
	}
	t.mu.Unlock()
	for _, p := range lacking {
		t.complete(p)
	}
}

// complete reads the mappings of a process. That waits for the process's own lock on them, so the records flow
// meanwhile, and then tell what has changed under the reading.
func (t *Tracker) complete(p *process) {
	t.mu.Lock()
	im, began := p.image, perf.Now()
	t.mu.Unlock()
	regions, secure := readCode(p.pid), procfs.IsSecure(p.pid)
	t.stream.Between(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		// Once it has exited, its pid may be another's.
		if t.live[p.pid] != p || p.image != im || !t.lacksMappings(p) || procfs.HasExited(p.pidfd) || !t.history.merge(im, began, regions) {
			return
		}
		if secure && !im.secure && len(t.history.gaps) > 0 {
			t.escape(p)
		}
		im.secure = im.secure || secure
		t.config.Changed(p.pid)
	})
}

// merge enters the regions that a reading of /proc showed, given when that began and all records up to its end. A region
// that no record has touched has been there since the records resumed. It is false if some were lost during the reading.
func (h *history) merge(im *image, began uint64, regions []procfs.Region) bool {
	resumed := max(h.unbrokenSince(math.MaxUint64), im.heard, im.kept)
	if resumed > began {
		return false
	}
	heard := slices.DeleteFunc(slices.Clone(im.mappings), func(m mapping) bool { return m.since < resumed })
	for _, r := range regions {
		m := h.mappingOf(im.pid, r)
		switch {
		case !slices.ContainsFunc(heard, m.overlaps):
			im.add(resumed, m)
		case !slices.ContainsFunc(heard, func(o mapping) bool { return o.overlaps(m) && o.since >= began }):
			im.add(began, m)
		}
	}
	im.complete = began
	return true
}
