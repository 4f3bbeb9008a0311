package tracefs

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"probescript/internal/fetcharg"
	"probescript/internal/plan"
	"probescript/tracefs"
)

// If a pointer on the way cannot be read, a uprobe's argument keeps what an earlier hit left in the CPU's buffer. So a
// probe that follows pointers stands between two scrubbers: probes of the same event and instruction, which make no
// samples. They fill the buffer with what cannot pass for a value: zeros, and for arrays, which can only be read from
// memory, the code at the probe. They also set a canary. The probe's own read of that always fails, and so shows whether
// another probe had the buffer last, as it may if the thread was preempted in between.
const (
	scrubberNumber = math.MaxUint32
	unreadCanary   = "+0(@0xffff800000000000):u32"
)

// filler spells the read of the code at the probe.
func (l *layout) filler(typ string) string {
	text, _ := fetcharg.Chain{Base: plan.Reg(l.at.CPU.PC), Offsets: []int64{0}}.Arg(l.at, typ)
	return text
}

// scrub gives the layout scrubbers, if there is room.
func (l *layout) scrub() bool {
	if a := (arg{text: l.filler("u64"), typ: "u64", size: 8}); !l.scrubbed && l.spend(a, 1) {
		l.scrubbed, l.code, l.canary = true, l.add(a), rand.Uint32()
	}
	return l.scrubbed
}

// withScrubbers returns the definition of a probe with these fields between its scrubbers.
func (l *layout) withScrubbers(probe tracefs.Probe, fields []field) []tracefs.Probe {
	if !l.scrubbed {
		return []tracefs.Probe{probe}
	}
	scrubber := probe
	scrubber.Args = []string{
		fmt.Sprintf(`%s=\%d:u32`, fields[0].name, uint32(scrubberNumber)), fmt.Sprintf(`%s=\%d:u32`, fields[1].name, l.canary),
	}
	for _, f := range fields[2:] {
		text := "$comm"
		if typ := f.text[strings.LastIndexByte(f.text, ':')+1:]; isArray(typ) {
			text = l.filler(typ)
		} else if !f.isString {
			text = `\0:` + typ
		}
		scrubber.Args = append(scrubber.Args, f.name+"="+text)
	}
	second := scrubber
	second.Args = slices.Clone(scrubber.Args) // the kernel refuses a probe that is spelled like another
	second.Args[0] = fmt.Sprintf(`%s=\%d:u32`, fields[0].name, uint32(scrubberNumber-1))
	return []tracefs.Probe{scrubber, probe, second}
}

func isArray(typ string) bool { return strings.HasSuffix(typ, "]") }

// isStale reports whether an argument behind the same pointers as a piece may hold what it did not read.
func (m *machine) isStale(p *piece, arg int) bool {
	return p.fragile && (!m.scrubbed || isArray(m.layout.args[arg].typ) && bytes.HasPrefix(m.values[arg].data, m.values[m.layout.code].data))
}
