package compile

import (
	"unsafe"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"probescript/internal/plan"
)

// Header comes before each record in the ring.
type Header struct {
	Point, CPU uint32
	PID, TID   int32
	Time       uint64
	Comm       [16]byte
}

// Row is what a program knows of one point. Programs add to its counts, and its owner writes the rest.
type Row struct {
	// Unsent counts the records that the ring had no room for. Failed counts the hits whose plan did not run, and the
	// slots that could not be set.
	Unsent, Failed uint64
	// Counted counts the updates of plan.SlotCounter.
	Counted            uint64
	Point, Site, Probe uint32
	// Enabled is 1 while the point's plan is to run, and otherwise 0.
	Enabled uint32
	// Variant is the index of the code to run, and Plans counts the rows of the instruction. Only its first has them.
	Variant, Plans uint32
}

// The sizes of a Header and of a Row.
const (
	HeaderSize = int(unsafe.Sizeof(Header{}))
	RowSize    = int(unsafe.Sizeof(Row{}))
)

const (
	headerPoint = int16(unsafe.Offsetof(Header{}.Point))
	headerCPU   = int16(unsafe.Offsetof(Header{}.CPU))
	headerPID   = int16(unsafe.Offsetof(Header{}.PID))
	headerTID   = int16(unsafe.Offsetof(Header{}.TID))
	headerTime  = int16(unsafe.Offsetof(Header{}.Time))
	headerComm  = int16(unsafe.Offsetof(Header{}.Comm))

	rowUnsent  = int16(unsafe.Offsetof(Row{}.Unsent))
	rowFailed  = int16(unsafe.Offsetof(Row{}.Failed))
	rowCounted = int16(unsafe.Offsetof(Row{}.Counted))
	rowPoint   = int16(unsafe.Offsetof(Row{}.Point))
	rowSite    = int16(unsafe.Offsetof(Row{}.Site))
	rowProbe   = int16(unsafe.Offsetof(Row{}.Probe))
	rowEnabled = int16(unsafe.Offsetof(Row{}.Enabled))
	rowVariant = int16(unsafe.Offsetof(Row{}.Variant))
	rowPlans   = int16(unsafe.Offsetof(Row{}.Plans))
)

// data is where the record lies in the scratch buffer.
func (c *compiler) data() int16 { return c.header + int16(HeaderSize) }

// record takes the plan's captures and sends them.
func (c *compiler) record(p *plan.Plan) {
	c.emit(asm.FnGetSmpProcessorId.Call(), asm.StoreMem(scratch, c.header+headerCPU, asm.R0, asm.Word))
	if !c.named {
		c.readComm()
	}
	c.takeAll(p.Captures)
	c.send(c.recordSize, p.Stops)
}

// takeAll makes a record, and gives its header the time.
func (c *compiler) takeAll(captures []plan.Capture) {
	if !c.timed {
		c.emit(asm.FnKtimeGetNs.Call(), put(c.header+headerTime, asm.R0))
	}
	c.emit(asm.Mov.Imm(asm.R1, int32((&plan.Plan{Captures: captures}).HeapStart())), put(atUsed, asm.R1))
	c.fill(captures, c.data())
}

func (c *compiler) readComm() {
	c.point(asm.R1, c.header+headerComm)
	c.emit(asm.Mov.Imm(asm.R2, int32(len(Header{}.Comm))), asm.FnGetCurrentComm.Call())
}

// send copies the record, of at most size bytes, to the ring, or counts it as lost.
func (c *compiler) send(size int, stops bool) {
	lost, sent := c.label(), c.label()
	c.output(size, lost)
	if stops {
		c.stopProcess()
	}
	c.jump(sent)
	c.mark(lost)
	c.emit(asm.Mov.Imm(asm.R2, c.row))
	c.lose(asm.R2, rowUnsent)
	c.mark(sent)
}

// output copies the record to the ring, or goes to lost. Nothing is reserved while a page may be faulted in, since the reader
// cannot pass a reserved record.
func (c *compiler) output(size int, lost label) {
	output := c.label()
	// To ask how full the ring is costs a call, so each scratch buffer does that once for every few pages that it sends.
	c.emit(get(asm.R1, atUnasked), get(asm.R2, atUsed), asm.Add.Reg(asm.R1, asm.R2), asm.Add.Imm(asm.R1, int32(HeaderSize)))
	c.emit(put(atUnasked, asm.R1), asm.Mov.Imm(asm.R4, unix.BPF_RB_NO_WAKEUP))
	c.ifImm(asm.JLT, asm.R1, 2*pageSize, output)
	c.zero(atUnasked, 8)
	c.emit(
		asm.LoadMapPtr(asm.R1, c.env.Ring.FD()),
		asm.Mov.Imm(asm.R2, unix.BPF_RB_AVAIL_DATA),
		asm.FnRingbufQuery.Call(),
	)
	if c.env.Waits {
		c.noteLevel()
	}
	c.emit(asm.Mov.Imm(asm.R4, unix.BPF_RB_NO_WAKEUP))
	c.ifImm(asm.JLT, asm.R0, int32(c.env.Ring.MaxEntries()/8), output)
	c.emit(asm.LoadMapValue(asm.R1, c.env.Flow.FD(), 0), asm.LoadMem(asm.R2, asm.R1, flowAsleep, asm.Word))
	c.ifImm(asm.JEq, asm.R2, 0, output)
	c.emit(asm.StoreImm(asm.R1, flowAsleep, 0, asm.Word), asm.Mov.Imm(asm.R4, unix.BPF_RB_FORCE_WAKEUP))

	c.mark(output)
	c.emit(get(asm.R8, atUsed))
	c.ifImm(asm.JGT, asm.R8, int32(size), lost)
	c.sending(func() {
		c.emit(asm.Mov.Reg(asm.R3, asm.R8), asm.Add.Imm(asm.R3, int32(HeaderSize)), asm.LoadMapPtr(asm.R1, c.env.Ring.FD()))
		c.point(asm.R2, c.header)
		c.emit(asm.FnRingbufOutput.Call())
	})
	c.ifImm(asm.JNE, asm.R0, 0, lost)
}

// findRow points R1 at the row of the instruction's nth plan. It overwrites n.
func (c *compiler) findRow(n asm.Register) {
	c.emit(get(asm.R1, atCookie), asm.Add.Reg(n, asm.R1))
	c.rowAt(asm.R1, n)
}

// rowAt points r at the row with this index, which it overwrites.
func (c *compiler) rowAt(r, index asm.Register) {
	c.emit(
		asm.And.Imm(index, int32(int(c.env.Rows.ValueSize())/RowSize-1)),
		asm.Mul.Imm(index, int32(RowSize)),
		asm.LoadMapValue(r, c.env.Rows.FD(), 0),
		asm.Add.Reg(r, index),
	)
}

// lose adds one to a count in the row of the instruction's nth plan.
func (c *compiler) lose(n asm.Register, count int16) {
	c.findRow(n)
	c.emit(asm.Mov.Imm(asm.R2, 1), Atomic(asm.AddAtomic, asm.R1, asm.R2, asm.DWord, count))
}

// loseAll counts a failure on each of the instruction's points that is enabled, of which there are at most so many. R9 is
// the context.
func (c *compiler) loseAll(most int) {
	done := c.label()
	c.emit(asm.LoadMem(asm.R0, asm.RFP, stackRow, asm.DWord), asm.Mov.Reg(asm.R2, asm.R0))
	c.rowAt(asm.R1, asm.R2)
	c.emit(asm.LoadMem(asm.R3, asm.R1, rowPlans, asm.Word))
	for i := range most {
		other := c.label()
		c.ifImm(asm.JEq, asm.R3, int32(i), done)
		c.emit(asm.Mov.Reg(asm.R2, asm.R0), asm.Add.Imm(asm.R0, 1))
		if c.env.Syscalls != nil {
			c.emit(loadSyscall(asm.R1))
			c.ifImm(asm.JNE, asm.R1, c.env.Syscalls[i], other)
		}
		c.rowAt(asm.R1, asm.R2)
		c.emit(asm.LoadMem(asm.R2, asm.R1, rowEnabled, asm.Word), Atomic(asm.AddAtomic, asm.R1, asm.R2, asm.DWord, rowFailed))
		c.mark(other)
	}
	c.mark(done)
}
