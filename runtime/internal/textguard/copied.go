package textguard

import (
	"bytes"
	"errors"
	"slices"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

// A program that copies a function to another address copies its breakpoints, and no change of a mapping need show that. A thread that
// runs one waits while the guard compares the code around the trap with that around each breakpoint.

const (
	// reach is how many bytes are compared on each side of a trap.
	reach = 32
	// A copy must have minAlike bytes in common with its original, and minVariety different ones. Padding matches anywhere.
	minAlike, minVariety = 7, 5
	x86Ret               = 0xc3
)

// surroundings is the code on each side of a place. After begins with the place itself.
type surroundings struct{ before, after []byte }

// surroundingsIn reads those of a position, but nothing below the lowest.
func surroundingsIn(m memory, at, lowest int64) surroundings {
	from := max(at-reach, lowest)
	data := make([]byte, at-from+reach)
	n, _ := m.ReadAt(data, from) // as much as there is
	split := min(int(at-from), n)
	return surroundings{data[:split], data[split:n]}
}

// original returns the surroundings of a breakpoint in its file.
func (f *file) original(b *breakpoint) surroundings {
	if b.original.after == nil {
		b.original = surroundingsIn(memory{File: f.content}, int64(b.Offset), 0)
	}
	return b.original
}

// likeness counts the bytes around a trap that are as in an original, up to the first on each side that is not. Other traps are passed
// over. It is 0 unless they are enough to show a copy.
func (seen surroundings) likeness(original surroundings, trap []byte) int {
	var alike []byte
	matches := func(got, want []byte) bool {
		if bytes.Equal(got, trap) {
			return true
		}
		if bytes.Equal(got, want) {
			alike = append(alike, got...)
		}
		return bytes.Equal(got, want)
	}
	size := len(trap)
	for at := 0; at+size <= min(len(seen.after), len(original.after)); at += size {
		if !matches(seen.after[at:][:size], original.after[at:][:size]) {
			break
		}
	}
	for back := size; back <= min(len(seen.before), len(original.before)); back += size {
		if !matches(seen.before[len(seen.before)-back:][:size], original.before[len(original.before)-back:][:size]) {
			break
		}
	}
	slices.Sort(alike)
	if count := len(alike); count >= minAlike && len(slices.Compact(alike)) >= minVariety {
		return count
	}
	return 0
}

// source is a breakpoint that a trap may be a copy of.
type source struct {
	*breakpoint
	file *file
}

func (s source) instruction() []byte { return s.file.original(s.breakpoint).after[:len(s.file.trap)] }

// sourcesOf returns the breakpoints that a trap is most like, with at least some likeness. It returns none if they stand for different
// instructions. The lock is held.
func (g *Guard) sourcesOf(seen surroundings, least int) (best []source) {
	most := least
	for _, f := range g.files {
		for _, b := range f.breakpoints {
			original := f.original(b)
			if !bytes.HasPrefix(seen.after, f.trap) || len(original.after) < len(f.trap) {
				continue
			}
			if original.after[0] == x86Ret && len(f.trap) == 1 { // padding and another function follow, as they may follow any trap
				original.after = original.after[:1]
			}
			switch likeness := seen.likeness(original, f.trap); {
			case likeness > most:
				best, most = []source{{b, f}}, likeness
			case likeness == most:
				best = append(best, source{b, f})
			}
		}
	}
	if slices.ContainsFunc(best, func(s source) bool { return !bytes.Equal(s.instruction(), best[0].instruction()) }) {
		return nil
	}
	return best
}

// rescueTrap takes the breakpoints out of the copy in which a thread has trapped, if it is one. The lock is held.
//
// It takes all at once. If the process has no uprobe left, the kernel notices that now, and sends SIGTRAP for the next without a look.
func (g *Guard) rescueTrap(m memory, at addr.Runtime) (err error) {
	regions, _ := procfs.AllMaps(m.pid)
	i := slices.IndexFunc(regions, func(r procfs.Region) bool { return r.Contains(at) })
	if i < 0 || procfs.Status(m.pid, "TracerPid") != "0" { // the trap may be a debugger's
		return nil
	}
	if !slices.ContainsFunc(regions, g.isProbed) && !g.config.IsTraced(m.pid) {
		return nil
	}
	region := regions[i]
	for _, s := range g.sourcesOf(surroundingsIn(m, int64(at), int64(region.Start)), minAlike) {
		copied := []*breakpoint{s.breakpoint}
		from := s.Offset - min(s.Offset, addr.Offset(at-region.Start))
		for _, b := range s.file.between(from, addr.Runtime(s.Offset-from)+region.End-at) {
			there := at + addr.Runtime(b.Offset-s.Offset)
			if surroundingsIn(m, int64(there), int64(region.Start)).likeness(s.file.original(b), s.file.trap) > 0 {
				_, failure := m.lift(s.file, b, there)
				copied, err = append(copied, b), errors.Join(err, failure)
			}
		}
		if g.config.IsTraced(m.pid) {
			g.giveBound(copied, atLeast("a process runs a copy of the code, where the kernel's probes do not follow"))
		}
	}
	return err
}
