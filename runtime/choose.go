package runtime

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// hostCPUs are those whose programs the kernel runs, by the tracer's own.
var hostCPUs = map[string][]*arch.CPU{"amd64": {arch.AMD64, arch.I386}, "arm64": {arch.ARM64, arch.ARM}}[goruntime.GOARCH]

// choice matches a batch of probes against the capabilities of the back ends.
type choice struct {
	probes []*Probe
	// wanted is the back end that the user has named, and current the one that is open. Either may be nil.
	wanted, current *backend.Driver
	// programs returns the traced ones.
	programs func() resolver.Programs
}

// check refuses a probe that cannot run on this machine, or with a back end that is already decided.
func (c choice) check() error {
	checked := map[*arch.CPU]bool{}
	for _, p := range c.probes {
		for pt := range p.firstPoints() {
			if code := pt.UserCode(); code != nil && !checked[pt.CPU] {
				checked[pt.CPU] = true
				if err := c.checkCPU(pt.CPU, code.File); err != nil {
					return &ProbeError{p, err}
				}
			}
		}
	}
	for _, d := range []*backend.Driver{c.wanted, c.current} {
		if d == nil {
			continue
		}
		if refusal := c.refusalOf(d); refusal != nil {
			refusal.Err = fmt.Errorf("%w; this trace uses %s, which cannot place it", refusal.Err, d.Name)
			return refusal
		}
	}
	return nil
}

func (c choice) checkCPU(cpu *arch.CPU, file plan.File) error {
	able, why := seeing(cpu)
	switch {
	case !slices.Contains(hostCPUs, cpu):
		return fmt.Errorf("%v is built for %s, which this machine does not run; trace it on one that does", file, cpu.Name)
	case why == "":
	case c.wanted != nil && !slices.Contains(able, c.wanted):
		return fmt.Errorf("%s; use --backend %v", why, able)
	case c.current != nil && !slices.Contains(able, c.current):
		return fmt.Errorf("%s, and this trace already uses %s for other probes; start it with --backend %v", why, c.current.Name, able)
	case !slices.ContainsFunc(able, c.takesAll):
		return fmt.Errorf("%s, and %v cannot place the probes in the kernel; trace the two separately", why, able)
	}
	return nil
}

// seeing returns the back ends that see a CPU's code run, and why some other does not, if there is one.
func seeing(cpu *arch.CPU) (able backend.Drivers, why string) {
	for _, d := range drivers {
		if cause := d.Misses(cpu); cause != "" {
			why = cause
		} else {
			able = append(able, d)
		}
	}
	return able, why
}

func (c choice) takesAll(d *backend.Driver) bool { return c.refusalOf(d) == nil }

// refusalOf returns the error for the first probe whose source a back end cannot attach to, or nil.
func (c choice) refusalOf(d *backend.Driver) *ProbeError {
	for _, p := range c.probes {
		for pt := range p.firstPoints() {
			if !d.Attaches(pt.Source) {
				return &ProbeError{p, sourceNeeds(pt.Source)}
			}
		}
	}
	return nil
}

func sourceNeeds(source plan.Source) error {
	able, where := drivers.Where(func(d *backend.Driver) bool { return d.Attaches(source) }), "at "+source.String()
	if source.InKernel() {
		where = "in the kernel"
	}
	switch {
	case len(able) == 0:
		return errors.New("no back end can place a probe " + where)
	case able[0].Needs == "":
		return fmt.Errorf("a probe %s needs the %v back end", where, able)
	}
	return fmt.Errorf("a probe %s needs %s, and the %v back end", where, able[0].Needs, able)
}

// candidates returns the back ends to try in turn, and why one with a drawback would be taken.
func (c choice) candidates() (backend.Drivers, string) {
	if c.wanted != nil {
		return backend.Drivers{c.wanted}, ""
	}
	if slices.ContainsFunc(c.probes, func(p *Probe) bool { return p.inARM(c.programs) }) {
		if able, why := seeing(arch.ARM); slices.ContainsFunc(able, c.takesAll) {
			return able, why
		}
	}
	return drivers, fmt.Sprintf("%s is far faster, and needs %s", drivers[0].Name, drivers[0].Needs)
}

// inARM reports whether a probe is in 32-bit ARM code, or waits for a file that such a program is to map.
func (p *Probe) inARM(traced func() resolver.Programs) bool {
	for pt := range p.firstPoints() {
		if pt.CPU == arch.ARM {
			return true
		}
	}
	if len(p.Sites) > 0 || !slices.Contains(hostCPUs, arch.ARM) {
		return false
	}
	return slices.ContainsFunc(slices.Concat(p.kept.query.Programs.Executables, traced().Executables), func(program resolver.File) bool {
		const machine = 18 // its offset in the header; elf.Open would read on, as far as the file's maker likes
		return bytes.Equal(plan.File{Path: program.Path}.Bytes(machine, 2), []byte{byte(elf.EM_ARM), 0})
	})
}
