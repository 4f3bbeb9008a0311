package tracefs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/internal/fetcharg"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/procfs"
)

// The fetch arguments of a uprobe take ordinary page faults. In a userfaultfd region such a fault waits for the pager,
// which may be the very thread that hit the probe. So where a program may have such a region, layouts are shallow:
// they follow no pointer. The signs of one are sought only for a probe that would follow a pointer.

// behindPointer reports whether a chain is neither on the stack nor in the probed file.
func behindPointer(chain fetcharg.Chain, at *plan.Point) bool {
	return len(chain.Offsets) > 1 || chain.Base != plan.Reg(at.CPU.SP) && chain.Base != plan.Reg(at.CPU.PC)
}

func (p *probe) followsPointers() bool { return !p.at.InKernel() && p.layout.indirect }

// avoidPagers makes new probes shallow where a process that reaches them may use userfaultfd.
func (b *tracer) avoidPagers(probes []*probe) error {
	if !slices.ContainsFunc(probes, (*probe).followsPointers) {
		return nil
	}
	var pids []int
	if !b.config.Everyone {
		b.stream.Between(func() { pids = b.processes.pids() })
	}
	if slices.ContainsFunc(pids, b.pagers.inProcess) {
		return b.makeShallow(probes, "a traced process")
	}
	byFile := map[string][]*probe{}
	for _, p := range probes {
		byFile[p.Path] = append(byFile[p.Path], p)
	}
	for path, inFile := range byFile {
		if slices.ContainsFunc(inFile, (*probe).followsPointers) &&
			(b.pagers.inLinked(path, resolver.Setting{Dir: ".", Env: os.Environ()}) || b.config.Everyone && pagerMaps(path)) {
			if err := b.makeShallow(inFile, fmt.Sprintf("a program that runs %q", cmp.Or(inFile[0].Name, path))); err != nil {
				return err
			}
		}
	}
	return nil
}

// admit makes the live probes shallow if a process that is about to be followed may use userfaultfd.
func (b *tracer) admit(pid int) error {
	var probes []*probe
	for _, ba := range b.batches {
		probes = append(probes, ba.withPoints()...)
	}
	known := false
	b.stream.Between(func() { known = b.processes.byPID[int32(pid)] != nil })
	stale := slices.DeleteFunc(slices.Clone(b.batches), func(ba *batch) bool { return !ba.followsPointers() })
	if known || len(stale) == 0 || !b.pagers.inProcess(pid) {
		return nil
	}
	if err := b.makeShallow(probes, fmt.Sprint("process ", pid)); err != nil {
		return err
	}
	for _, old := range stale {
		next := batches(old.withPoints())
		took, err := b.replace(old, next...)
		if took {
			b.batches = append(slices.DeleteFunc(b.batches, func(ba *batch) bool { return ba == old }), next...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// followsPointers reports whether the event of a batch does, whatever layouts its probes have by now.
func (ba *batch) followsPointers() bool {
	return slices.ContainsFunc(ba.sources, func(s *source) bool { return !s.at.InKernel() && s.layout.indirect })
}

// makeShallow gives new layouts to the probes that follow pointers, or refuses them all. They must be of whole sites.
func (b *tracer) makeShallow(probes []*probe, who string) error {
	probes = slices.DeleteFunc(slices.Clone(probes), func(p *probe) bool { return p.at.InKernel() })
	trials := make([]*probe, len(probes))
	for i, p := range probes {
		trials[i] = &probe{points: p.points, layout: lower(p.points, true)}
	}
	why := who + " may use userfaultfd, so tracefs reads nothing behind a pointer"
	if err := firstError(undecidedSites(trials)); err != nil {
		return fmt.Errorf("%s: %w", why, err)
	}
	for i, p := range probes {
		if p.followsPointers() {
			trials[i].layout.finish()
			p.layout = trials[i].layout
		}
	}
	b.explain(why)
	return nil
}

// pagers finds the signs of userfaultfd, and remembers what is slow to find.
type pagers struct {
	files map[fileVersion]bool
	// registered says, by process, whether it had a region with a pager when it was first looked at.
	registered map[int]bool
}

type fileVersion struct {
	device, inode uint64
	changed       unix.Timespec
}

func (ps *pagers) inFile(path string) bool {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return false
	}
	version := fileVersion{stat.Dev, stat.Ino, stat.Ctim}
	found, known := ps.files[version]
	if !known {
		found = resolver.File{Path: path}.MayUseUserfaultfd()
		ps.files[version] = found
	}
	return found
}

// inLinked looks at a file and at the libraries that will be loaded for it.
func (ps *pagers) inLinked(path string, s resolver.Setting) bool {
	return ps.inFile(path) || slices.ContainsFunc(resolver.File{Path: path}.Libraries(s), ps.inFile)
}

// inProcess looks at a process, which may be running, or held before its libraries are loaded.
func (ps *pagers) inProcess(pid int) bool {
	dir := procfs.Dir(pid)
	if _, known := ps.registered[pid]; !known {
		ps.registered[pid] = hasRegisteredRegion(pid)
	}
	if ps.registered[pid] || hasUserfaultfd(dir) {
		return true
	}
	regions, _ := procfs.Maps(pid)
	if slices.ContainsFunc(regions, func(r procfs.Region) bool {
		return r.Executable && ps.inFile(fmt.Sprintf("%s/map_files/%x-%x", dir, uint64(r.Start), uint64(r.End)))
	}) {
		return true
	}
	cwd, _ := os.Readlink(dir + "/cwd")
	environment, _ := os.ReadFile(dir + "/environ")
	return ps.inLinked(procfs.Executable(pid), resolver.Setting{Dir: cwd, Env: strings.Split(string(environment), "\x00")})
}

// hasUserfaultfd reports whether the process with this folder of /proc has one open.
func hasUserfaultfd(dir string) bool {
	descriptors, _ := filepath.Glob(dir + "/fd/*")
	return slices.ContainsFunc(descriptors, func(link string) bool {
		target, _ := os.Readlink(link)
		return target == "anon_inode:[userfaultfd]"
	})
}

// hasRegisteredRegion finds the regions whose descriptor has gone to another process. A read faults in the missing and
// the minor mode, and not in that of write protection.
func hasRegisteredRegion(pid int) bool {
	return procfs.HasRegionWith(pid, procfs.UffdMissing, procfs.UffdMinor)
}

// pagerMaps reports whether any process has both a file mapped and a userfaultfd open.
func pagerMaps(path string) bool {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return false
	}
	for pid := range procfs.Parents() {
		regions, _ := procfs.Maps(pid)
		if slices.ContainsFunc(regions, func(r procfs.Region) bool { return r.File.Inode == stat.Ino }) && hasUserfaultfd(procfs.Dir(pid)) {
			return true
		}
	}
	return false
}
