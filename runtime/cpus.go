package runtime

import (
	"bytes"
	"debug/elf"
	"fmt"
	goruntime "runtime"
	"slices"

	"probescript/internal/arch"
	"probescript/resolver"
)

// hostCPUs are those whose programs the kernel runs, by the tracer's own.
var hostCPUs = map[string][]*arch.CPU{"amd64": {arch.AMD64, arch.I386}, "arm64": {arch.ARM64, arch.ARM}}[goruntime.GOARCH]

// noUprobes is why arch.ARM takes ptrace.
const noUprobes = "this kernel accepts a uprobe in 32-bit ARM code and never fires it"

// checkCPUs refuses a probe in a file that cannot run here, or that the back end would never see run.
func (t *Trace) checkCPUs(probes []*Probe) error {
	for _, p := range probes {
		for _, site := range p.Sites {
			var err error
			switch pt := planOf(&site).Points[0]; {
			case pt.Source.InKernel():
			case !slices.Contains(hostCPUs, pt.CPU):
				err = fmt.Errorf("%s is built for %s, which this machine does not run; trace it on one that does", pt.UserCode().File, pt.CPU.Name)
			case pt.CPU != arch.ARM:
			case t.config.Backend != auto && t.config.Backend != byPtrace:
				err = fmt.Errorf("%s; use --backend ptrace", noUprobes)
			case t.backend != nil && t.backendName != byPtrace:
				err = fmt.Errorf("%s, and this trace already uses %s for other probes; start it with --backend ptrace", noUprobes, t.backendName)
			case slices.ContainsFunc(probes, (*Probe).inKernel):
				err = fmt.Errorf("%s, and ptrace cannot place the probes in the kernel; trace the two separately", noUprobes)
			}
			if err != nil {
				return &ProbeError{p, err}
			}
		}
	}
	return nil
}

// inARM reports whether a probe is in 32-bit ARM code, or waits for a file that such a program is to map.
func (t *Trace) inARM(p *Probe) bool {
	if len(p.Sites) > 0 || !slices.Contains(hostCPUs, arch.ARM) {
		return slices.ContainsFunc(p.Sites, func(s resolver.Site) bool { return planOf(&s).Points[0].CPU == arch.ARM })
	}
	return slices.ContainsFunc(slices.Concat(p.later.query.Programs.Executables, t.Programs().Executables), func(program resolver.File) bool {
		const machine = 18 // its offset in the header; elf.Open would read on, as far as the file's maker likes
		return bytes.Equal(readAt(program.Path, machine, 2), []byte{byte(elf.EM_ARM), 0})
	})
}
