package tracefs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/fetcharg"
	"probescript/internal/plan"
)

// A read that fails leaves a kprobe's argument as an earlier hit had it, so no byte proves anything by itself. Nor
// will a string serve as a witness: an empty one in user memory looks like a failure, and long ones cost the hit.
//
// So a kprobe's witness takes the word in question for a pointer, and asks for a string in user memory far from where
// it points. If the word cannot be read, the kernel gives up early and leaves all the remaining room as the string's
// length. If it can, the length is that of the string, which is nearly always 0.
//
// A page may come in, or a pointer be set, just after a read has failed. So a witness speaks before the values too.
const (
	// earlyType stands in a format for the strings of those witnesses, which are kept as their __data_loc.
	earlyType   = "early"
	witnessSize = 8
	// control is a string that cannot be read. Kernels without set_data_loc in trace_probe_kernel.h do not give
	// it the length 0. Their witnesses say nothing, and their strings may be made up.
	control = "@0:" + stringType
)

// hasRoomForString reports whether a kprobe can fetch a capture as a string. Its entry has 8 KiB, and each string takes
// up to half. The kernel drops a hit that takes more, and logs a warning.
func (l *layout) hasRoomForString(c plan.Capture) bool {
	chains, _ := fetcharg.Locate(c.From, l.at.CPU)
	texts := map[string]bool{}
	for _, chain := range chains {
		text, _ := absolute(chain, l.at).Arg(l.at, stringType)
		texts[text] = true
	}
	for _, p := range l.pieces {
		if p.size == 0 {
			texts[l.args[p.arg].text] = true
		}
	}
	return len(texts) <= 1
}

// kernelWitness spells the witness of the word at a chain.
func kernelWitness(chain fetcharg.Chain, at *plan.Point) (string, bool) {
	const around = "-u999999999(%s):" + stringType
	word, ok := chain.Arg(at, "")
	text := fmt.Sprintf(around, strings.TrimSuffix(word, ":"))
	return text, ok && len(text) <= fetcharg.MaxText
}

// testifies reports whether a kprobe's witness shows that its word was read, or else that it was not.
func (v value) testifies(read bool) bool { return !v.cut && read == (len(v.data) > 0 || v.length == 0) }

// attested reports whether a kprobe's witness of piece i shows that the page of an address was read, or else that it
// could not be. A word that lies on two pages vouches for both, and accuses neither.
func (m *machine) attested(i int, at uint64, read bool) bool {
	p := &m.layout.pieces[i]
	return p.cluster != nil && slices.ContainsFunc(p.cluster.ends[:], func(w witness) bool {
		start := m.starts[i].at + uint64(w.chain.Offset()-p.offset)
		first, last := start/page == at/page, (start+witnessSize-1)/page == at/page
		if read {
			return (first || last) && m.values[w.arg].testifies(true) && w.early >= 0 && m.testifiedEarly(w)
		}
		return first && last && m.values[w.arg].testifies(false)
	})
}

// attestedUntil returns how far from an offset towards an end the bytes of a kprobe's piece i are sure to have been read.
// A unit that lies on two pages is sure only if both could be.
func (m *machine) attestedUntil(i int, from, end uint64) uint64 {
	unit, start := uint64(m.layout.pieces[i].unit), m.starts[i].at
	sure := from - from%unit
	for sure < end+(unit-end%unit)%unit && m.attested(i, start+sure, true) {
		sure += page - (start+sure)%page
	}
	return min(end, sure-sure%unit)
}

// testifiedEarly reports whether a witness's word was read before the values: its string does not claim all the room.
func (m *machine) testifiedEarly(w witness) bool {
	start, length := field{}.span(m.values[w.early].data)
	return start+length < m.stringsEnd
}

// ownAddress returns the address of the probed instruction, from an entry of its kprobe. The register will not do: on
// x86-64 it is past the breakpoint, and at a return it is in the caller.
func ownAddress(at *plan.Point, raw []byte) uint64 {
	const commonFields, endbr, alignment = 8, 4, 16
	address := word(raw[commonFields:]) // __probe_ip, or __probe_func
	if at.CPU == arch.AMD64 && (address-uint64(at.Address))%alignment == endbr {
		return address - endbr // the kernel moves a probe off the ENDBR that begins a function
	}
	return address
}

// absolute returns a chain without the program counter, if it is in a module. No argument can name a symbol of one, and
// none need: a module that is traced is linked where it is loaded.
func absolute(chain fetcharg.Chain, at *plan.Point) fetcharg.Chain {
	if code, _ := at.Source.(plan.KernelCode); code.Module == "" || chain.Base != plan.Reg(at.CPU.PC) {
		return chain
	}
	offsets := slices.Clone(chain.Offsets)
	offsets[0] += int64(at.Address)
	return fetcharg.Chain{Offsets: offsets}
}

// noteRefusals marks the kprobes that Add left out, given what it returned.
func (ba *batch) noteRefusals(err error) {
	var each interface{ Unwrap() []error }
	for i, p := range ba.probes {
		switch {
		case err == nil:
			p.refused = ba.event.Refused[i]
		case errors.As(err, &each) && len(each.Unwrap()) == len(ba.probes):
			p.refused = each.Unwrap()[i]
		default:
			p.refused = err
		}
	}
}

// leaveOut takes from held, which has the points of each probe, those that the kernel refuses, and tells of them.
func (b *tracer) leaveOut(probes []*probe, held [][]*point) error {
	for i, p := range probes {
		if p.refused == nil {
			continue
		}
		if b.config.Refused == nil {
			return p.refused
		}
		for _, point := range held[i] {
			b.config.Refused(point.ID, p.refused)
		}
		held[i] = nil
	}
	return nil
}
