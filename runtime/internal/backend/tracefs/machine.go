package tracefs

import (
	"encoding/binary"
	"math"

	"probescript/internal/arch"
	"probescript/internal/perf"
	"probescript/internal/plan"
)

// No process has the last page, and for one address in it, FETCH_TOKEN_COMM, the kernel makes up a string.
const lastPage = math.MaxUint64 - page + 1

// machine is a thread at a hit, as far as the fetched values show it. It implements plan.KernelMachine.
type machine struct {
	layout *layout
	sample *perf.Record
	values []value   // by argument
	starts []address // by piece
	pc     [8]byte   // of a kprobe
	// stringsEnd is where the last string of a kprobe ends.
	stringsEnd int
	// comm is the thread's name with its NUL, and scrubbed says that the canary is intact. Both are of a uprobe.
	comm     []byte
	scrubbed bool

	// shared are those of the hit's process.
	shared *sharedSlots

	// These are of the point that is running.
	counted uint64
	tries   []plan.Try
	slots   plan.Slots
}

// value is what an argument fetched.
type value struct {
	// data has a string's NUL, unless it is cut. A string that could not be read is empty.
	data []byte
	// cut says that the kernel's room for strings ran out, in this one or before it.
	cut bool
	// length is what the kernel gives as that of a string.
	length int
}

// address is where the kernel looked for a piece. It is not known if a pointer on the way could not be read, and
// then the piece holds whatever was left in the kernel's buffer.
type address struct {
	at    uint64
	known bool
}

// load makes m show a sample.
func (m *machine) load(src *source, sample *perf.Record) {
	m.layout, m.sample = src.layout, sample
	m.values, m.starts = src.unpack(sample.Raw, m.values), m.starts[:0]
	at, sound := m.layout.at, true
	if at.Source.InKernel() {
		if arg, ok := m.layout.registers[at.CPU.PC]; ok {
			m.values[arg].data = binary.LittleEndian.AppendUint64(m.pc[:0], ownAddress(at, sample.Raw))
		}
		sound = len(m.layout.pieces) == 0 || m.values[m.layout.control].length == 0
		if last := len(src.strings) - 1; last >= 0 {
			start, length := src.strings[last].span(sample.Raw)
			m.stringsEnd = start + length
		}
	} else {
		m.comm, m.scrubbed = src.text(sample.Raw, 0), binary.LittleEndian.Uint32(sample.Raw[src.fixed[1].offset:]) == m.layout.canary
	}
	for _, p := range m.layout.pieces {
		start := address{uint64(p.offset), true}
		if p.register >= 0 {
			start.at += word(m.values[p.register].data)
		} else if p.pointer >= 0 {
			pointer := m.layout.pieces[p.pointer]
			data, _ := m.copied(p.pointer, m.starts[p.pointer].at, pointer.size)
			start = address{start.at + word(data), len(data) == pointer.size}
		}
		start.known = start.known && sound && start.at < lastPage
		m.starts = append(m.starts, start)
	}
}

func word(data []byte) uint64 {
	var w [8]byte
	copy(w[:], data)
	return binary.LittleEndian.Uint64(w[:])
}

func (m *machine) Now() uint64 { return m.sample.Time }

func (m *machine) Stack(p []byte) int { return copy(p, m.sample.Stack) }

func (m *machine) Callers(p []byte) int { return copy(p[:len(p)&^7], m.sample.Callers) }

func (m *machine) Reg(r arch.Reg) (uint64, plan.Fault) {
	if i := int(r) - int(firstTry); i >= 0 && i < len(m.tries) {
		if x, fault := plan.Eval(m.tries[i].X, m, m.slots); fault == plan.OK || fault == plan.Unsupported {
			return x, fault
		}
		return plan.Eval(m.tries[i].Else, m, m.slots)
	}
	arg, ok := m.layout.registers[r]
	if !ok {
		return 0, plan.Unsupported
	}
	return word(m.values[arg].data[:m.layout.at.CPU.WordSize]), plan.OK
}

// unknown reports whether e, which may be nil, needs something that was not fetched.
func (m *machine) unknown(e plan.Expr) bool {
	if e == nil {
		return false
	}
	_, fault := plan.Eval(e, m, m.slots)
	return fault == plan.Unsupported
}

func (m *machine) Read(at uint64, p []byte) (int, plan.Fault) {
	if isTracepoint(m.layout.at.Source) {
		return m.readPayload(at, p)
	}
	if at >= lastPage {
		return 0, plan.Unreadable
	}
	for n := 0; n < len(p); {
		var longest []byte
		why := plan.Unsupported
		for i := range m.starts {
			data, unreadable := m.copied(i, at+uint64(n), len(p)-n)
			if len(data) > len(longest) {
				longest = data
			}
			if unreadable {
				why = plan.Unreadable
			}
		}
		if len(longest) == 0 {
			return n, why
		}
		n += copy(p[n:], longest)
	}
	return len(p), plan.OK
}

// copied returns up to want bytes from an address on that piece i is sure to have read. If there are none, it says
// whether the piece shows the address to be unreadable.
func (m *machine) copied(i int, at uint64, want int) (data []byte, unreadable bool) {
	p, start := &m.layout.pieces[i], m.starts[i]
	v, from := m.values[p.arg], at-start.at
	if !start.known || from >= uint64(len(v.data)) {
		return nil, start.known && from == 0 && !v.cut && !m.layout.at.Source.InKernel()
	}
	end := min(from+uint64(want), uint64(len(v.data)))
	if p.size == 0 {
		return v.data[from:end], false
	}
	if !m.layout.at.Source.InKernel() {
		end = m.sureUntil(i, from, end)
	} else {
		end = m.attestedUntil(i, from, end)
	}
	if end > from {
		return v.data[from:end], false
	}
	last := at + uint64(want) - 1
	return nil, m.unreadable(i, at) || from == 0 && want == p.size && m.unreadable(i, last)
}

// unreadable reports whether a witness of piece i shows that the page of an address could not be read. A string
// also fails by running off the end of its memory, but not one that begins with a NUL.
func (m *machine) unreadable(i int, at uint64) bool {
	if m.layout.at.Source.InKernel() {
		return m.attested(i, at, false)
	}
	c := m.layout.pieces[i].cluster
	if c == nil {
		return false
	}
	for _, w := range c.ends {
		v, p := m.values[w.arg], m.layout.pieces[w.piece]
		first := m.values[p.arg].data[w.chain.Offset()-p.offset]
		if len(v.data) == 0 && !v.cut && first == 0 && m.onPage(i, w, at) {
			return true
		}
	}
	return false
}

// onPage reports whether a witness of piece i lies on the page of an address.
func (m *machine) onPage(i int, w witness, at uint64) bool {
	return (m.starts[i].at+uint64(w.chain.Offset()-m.layout.pieces[i].offset))/page == at/page
}
