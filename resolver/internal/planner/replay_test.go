package planner

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/test/fixture"
)

// thread is a made-up plan.Machine.
type thread struct {
	regs map[arch.Reg]uint64
	// words holds memory by address, and memory is what all other words hold.
	words  map[uint64]uint64
	memory uint64
}

func (m *thread) Reg(r arch.Reg) (uint64, plan.Fault) { return m.regs[r], plan.OK }
func (*thread) Stack([]byte) int                      { return 0 }
func (*thread) Now() uint64                           { return 1 }

func (m *thread) Read(at uint64, p []byte) (int, plan.Fault) {
	for i := 0; i < len(p); i += 8 {
		copy(p[i:], binary.LittleEndian.AppendUint64(nil, cmp.Or(m.words[at+uint64(i)], m.memory)))
	}
	return len(p), plan.OK
}

// threadAt returns the thread of a hit: a label, and then settings such as "ax=7", "ax=B" or "memory=5". Registers are 0
// unless they are set, "zf" sets the zero flag, and sp counts from its value at the first entry.
func (b built) threadAt(hit []string) *thread {
	const stack, zeroFlag = 0x7000_0000, 1 << 6
	c := b.CPU
	m := &thread{regs: map[arch.Reg]uint64{c.PC: uint64(b.At(hit[0])), c.SP: stack}}
	for _, setting := range hit[1:] {
		name, text, hasValue := strings.Cut(setting, "=")
		word := uint64(b.At(text))
		if hasValue && word == 0 {
			n, err := strconv.ParseInt(text, 0, 64)
			fixture.Must(b.t, err)
			word = uint64(n)
		}
		switch r, isRegister := c.Named(name); {
		case isRegister:
			m.regs[r.Reg] += word
		case name == "zf":
			m.regs[c.Flags] = zeroFlag
		case name == "memory":
			m.memory = word
		case name != "returned":
			b.t.Fatalf("no setting %q", setting)
		}
	}
	return m
}

// events replays the hits of a row with the reference interpreter. It shows each event by its label and its values, but
// for the duration. A hit with the setting "returned" is one of the kernel's return probe.
func events(b built) string {
	var all []string
	slots := make([]plan.Slots, len(b.sites))
	for i := range slots {
		slots[i] = plan.Slots{}
	}
	for text := range strings.SplitSeq(b.hits, ",") {
		hit := strings.Fields(text)
		m, returned := b.threadAt(hit), slices.Contains(hit, "returned")
		for i, site := range b.sites {
			for _, p := range slices.SortedStableFunc(slices.Values(site.Points), func(p, q plan.Point) int { return p.Rank - q.Rank }) {
				if p.Address != b.At(hit[0]) || p.AtReturn != returned {
					continue
				}
				if data, made := p.Plan.Run(m, slots[i], nil); made && p.Role != plan.Begins {
					all = append(all, b.describe(hit[0], p, plan.Record{Captures: len(p.Plan.Captures), Data: data}))
				}
			}
		}
	}
	return cmp.Or(strings.Join(all, ", "), "none")
}

func (b built) describe(label string, p plan.Point, r plan.Record) string {
	words := []string{label}
	if p.AtReturn {
		words = append(words, "returned")
	}
	for _, f := range p.Fields {
		if f.Name != "duration" {
			words = append(words, b.spell(f.Shape.Decode(r)))
		}
	}
	if p.Unpaired.Is(r) {
		words = append(words, "unpaired")
	}
	return strings.Join(words, " ")
}

// spell shows a value. The address of a label is shown as that label.
func (b built) spell(v value.Value) string {
	switch v.Kind {
	case value.KindAbsent:
		return "nil"
	case value.KindString:
		return strconv.Quote(v.Text)
	case value.KindStruct:
		var members []string
		for _, m := range v.Members {
			members = append(members, b.spell(m.Value))
		}
		return "{" + strings.Join(members, " ") + "}"
	}
	if label := b.Label(addr.Link(v.Bits)); len(label) == 1 {
		return label
	}
	return strconv.FormatInt(int64(v.Bits), 10)
}
