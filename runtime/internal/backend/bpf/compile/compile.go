// Package compile turns plans into BPF instructions. It makes no system call.
//
// [Program] makes the program of some instructions: it checks that the process is traced (process.go), finds which was hit
// (dispatch.go), claims a scratch buffer (scratch.go), runs each plan (expr.go, capture.go, slots.go) and sends the
// records to a ring (record.go). It may wait for room (wait.go).
// Searches and walks are loops (loop.go, walk.go, digest.go), which may read through a cache (read_ahead.go).
// A stack is unwound (unwind.go) with the tables of the files that it leads through (unwind_table.go), or else copied.
// What differs at a kprobe or a tracepoint is in kernel.go, and senders.go keeps those out of a uprobe's turn at the ring.
// A plan's handler (handler.go) may count a hit in a map instead (tally.go), and keep tables (store.go, keep_stack.go).
// [Fork] makes the program that keeps the set of traced processes, and [WatchRemaps] the one that sees them move their code.
//
// The code is that of an accumulator machine. All else that it knows lies in the scratch buffer, whose contents the
// verifier does not track, so its paths merge at once and its time is linear in the plan. For the same reason the code
// can be cut into functions between any two steps (split.go), which keeps every jump within 16 bits.
//
// No function uses more than 32 bytes of stack. From 64 bytes up, Linux 6.13 may give it a stack for each CPU
// (BPF_PRIV_STACK_MIN_SIZE in kernel/bpf/verifier.c), which a thread that sleeps or is preempted would share.
package compile

import (
	"errors"
	"math"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// The registers with a lasting role. R7 and R8 keep values across calls, within one step.
const (
	acc     = asm.R0 // the value of the last expression
	scratch = asm.R6 // the scratch buffer
	why     = asm.R9 // the fault, at a label that handles one
)

// Env is what a program is linked to.
type Env struct {
	Hook Hook
	// Syscalls is set at a tracepoint of raw_syscalls whose plans each run only for the call of that number.
	Syscalls []int32
	Tasks    Tasks
	// Scope is an array of one value of ScopeSize bytes. If it is nil, every process but Self is traced.
	Scope *ebpf.Map
	Self  int32
	// Ring takes a Header and a record for each hit.
	Ring *ebpf.Map
	// Flow is an array of one Flow.
	Flow *ebpf.Map
	// Waits makes a thread wait for the ring's reader, and for a scratch buffer, so it must hold no lock.
	// It takes bpf_loop (Linux 5.17).
	Waits bool
	// Rows is an array of one value: a power of two of Row. The cookie of a hit is the index of its first plan's row.
	Rows *ebpf.Map
	// FirstRow is the cookie of the first instruction. Alone says that there is no other, so that hits need no cookie.
	FirstRow int
	Alone    bool
	// ByOffset, if it is set, gives the cookies of the uprobes of one tracefs event, which cannot have their own. It is a hash
	// from an offset of 64 bits to a cookie of 32, and needs Uprobes.
	ByOffset *ebpf.Map
	Uprobes  Uprobes
	// Control is an array of one Control. Only plans that have a Handler need it.
	Control *ebpf.Map
	// Map returns the map that fits the spec, the same one for equal specs.
	Map func(MapSpec) (*ebpf.Map, error)
	// Unwinding is set at a uprobe whose stacks are to be unwound, where that is possible, and not copied.
	Unwinding *Unwinding
	// Loops says that the kernel has bpf_loop. Without it, searches and walks are plan.Unsupported.
	Loops bool
	// MaySleep says that the kernel has sleepable uprobe programs. Without them, memory that is paged out is unreadable.
	MaySleep bool
}

// Variant is the code of some of a program's instructions.
type Variant struct {
	// Plans run in order.
	Plans []*plan.Plan
	// Cells is set for a variant of only one instruction. It makes room for a tally of the nth plan, whose values have this
	// size. It is false if there is none left.
	Cells func(nth, tally, size int) (Cells, bool)
}

// MapSpec describes a map that only programs use.
type MapSpec struct {
	Name                                  string
	Type                                  ebpf.MapType
	KeySize, ValueSize, MaxEntries, Flags uint32
}

// compiler holds what the parts of one program share.
type compiler struct {
	code
	env            Env
	cpu            *arch.CPU
	pool, slots    *ebpf.Map
	senders, lines *ebpf.Map
	// header is where the Header lies in the scratch buffer. The record follows it.
	header int16
	// callers is where the kernel's stack lies there, up to the header.
	callers int16
	// unwinding is where the words for unwinding a stack lie.
	unwinding int16
	// variables is where a handler's lie.
	variables int16
	// timed says that the time is taken before the first plan runs.
	timed bool
	// named says the same of the thread's name.
	named bool
	// sleeps says that the code may fault pages in.
	sleeps bool
	// routines are the functions that the code calls, and callbacks those that it gives to helpers.
	routines, callbacks []routine
	// ofThree names the routines that take three words.
	ofThree []string

	// firstFrame is where the frames of loops begin, and loops names the rounds that have code, by their numbers.
	firstFrame int16
	loops      []any
	// cache is where the windows of shared loops lie.
	cache int16
	// searches says that some plan has a loop.
	searches bool

	// err is the first of env.Map.
	err error

	// These belong to the plan being compiled.
	row        int32
	cells      func(nth, tally, size int) (Cells, bool)
	memo       memo
	tallies    int64
	recordSize int
	// inRound says that the code is that of a loop's round, whose cursors lie at cursors. frames is where the next frame goes.
	inRound         bool
	cursors, frames int16
	ahead           plan.ReadAhead
}

// Program compiles a program that runs, at each instruction, the variant that its first Row names. It reports whether the
// result must be loaded as sleepable.
func Program(env Env, target *arch.CPU, variants []Variant) (insns asm.Instructions, sleeps bool, err error) {
	c := &compiler{env: env, cpu: target}
	var plans []*plan.Plan
	longest := 0
	for _, v := range variants {
		plans, longest = append(plans, v.Plans...), max(longest, len(v.Plans))
	}
	uses := survey(plans)
	c.timed = uses.now
	unwindingSize, registers := c.unwindingNeeds()
	uses.registers = append(uses.registers, registers...)
	cacheSize, spare := 0, 0
	if c.searches = uses.framesSize > 0; c.searches {
		cacheSize, spare = windowsSize, max(windowSize, digestBlock) // the verifier does not know that a read ends with its window
	}
	// A record's cells and faults must lie within reach of a 16-bit offset.
	if int(atMemo+uses.memoSize+unwindingSize)+cacheSize+uses.framesSize+int(uses.handlerSize)+int(callersSize(plans))+HeaderSize+uses.cellsSize > math.MaxInt16 {
		return nil, false, errors.New("its walks and its handler need too much memory at a hit; capture less there")
	}
	c.unwinding = atMemo + uses.memoSize
	c.cache = c.unwinding + unwindingSize
	c.firstFrame = c.cache + int16(cacheSize)
	handler := c.firstFrame + int16(uses.framesSize)
	c.variables, c.callers = handler+tallyRoom, handler+uses.handlerSize
	c.header = c.callers + callersSize(plans)
	c.named = uses.comm
	if c.pool, err = env.Map(poolSpec(int(c.header) + HeaderSize + uses.recordSize + spare)); err != nil {
		return nil, false, err
	}
	if c.senders, err = env.Map(senders); err != nil {
		return nil, false, err
	}
	if uses.slots {
		if c.slots, err = env.Map(env.Hook.slots()); err != nil {
			return nil, false, err
		}
		if c.lines, err = env.Map(slotLines); err != nil {
			return nil, false, err
		}
	}

	chunks := c.variants(variants, uses.memos)
	if c.err != nil {
		return nil, false, c.err
	}

	exit, unknown, starved := c.label(), c.label(), c.label()
	c.emit(asm.Mov.Reg(asm.R9, asm.R1))
	c.identify(exit)
	c.ifCompat(exit)
	c.findInstruction(unknown)
	c.ifSending(starved)
	if env.Waits {
		c.awaitReader()
	}
	c.claim(starved)
	c.prepare(uses.registers)
	c.dispatch(chunks)
	c.release()
	c.mark(exit)
	c.ret(env.Hook.verdict())
	c.mark(unknown)
	c.emit(asm.Mov.Imm(asm.R0, int32(env.FirstRow)), asm.StoreMem(asm.RFP, stackRow, asm.R0, asm.DWord))
	c.mark(starved)
	c.loseAll(longest)
	c.ret(env.Hook.verdict())
	insns = c.link()
	return insns, c.sleeps, nil
}

// usage is what some plans need, as far as it must be known before they are compiled.
type usage struct {
	registers                         []arch.Reg
	now, comm, slots                  bool
	memos                             []memo
	memoSize, handlerSize             int16
	recordSize, cellsSize, framesSize int
}

func survey(plans []*plan.Plan) usage {
	var u usage
	use := func(r arch.Reg) {
		if !slices.Contains(u.registers, r) {
			u.registers = append(u.registers, r)
		}
	}
	for _, p := range plans {
		m := newMemo(p)
		u.memos, u.memoSize = append(u.memos, m), max(u.memoSize, m.size())
		u.handlerSize = max(u.handlerSize, handlerSize(p))
		u.recordSize, u.cellsSize = max(u.recordSize, p.RecordSize()), max(u.cellsSize, p.HeapStart())
		u.framesSize = max(u.framesSize, framesSize(p))
		u.slots = u.slots || len(p.Updates) > 0
		for _, root := range p.Exprs() {
			walk(root, func(e plan.Expr) {
				switch e := e.(type) {
				case plan.Reg:
					use(arch.Reg(e))
				case plan.Now:
					u.now = true
				case plan.Fact:
					u.comm = u.comm || e >= plan.FactCommLow
				case plan.Saved:
					u.slots = true
				}
			})
		}
	}
	return u
}

func walk(e plan.Expr, visit func(plan.Expr)) {
	visit(e)
	for _, operand := range plan.Operands(e) {
		walk(operand, visit)
	}
}

// prepare copies what the plans need of the hit into the scratch buffer. R9 is the context, R8 the ids of identify.
func (c *compiler) prepare(registers []arch.Reg) {
	size := asm.DWord
	if c.cpu.WordSize == 4 {
		size = asm.Word
	}
	for _, r := range append(registers, c.cpu.SP) {
		if row, _ := c.cpu.Register(r); c.shows(r) {
			c.emit(asm.LoadMem(asm.R1, asm.R9, int16(row.Saved), size), put(atRegisters+int16(row.Saved), asm.R1))
		}
	}
	c.emit(
		asm.StoreMem(scratch, c.header+headerTID, asm.R8, asm.Word),
		asm.RSh.Imm(asm.R8, 32),
		asm.StoreMem(scratch, c.header+headerPID, asm.R8, asm.Word),
	)
	c.emit(asm.LoadMem(asm.R0, asm.RFP, stackRow, asm.DWord), put(atCookie, asm.R0))
	if c.timed {
		c.emit(asm.FnKtimeGetNs.Call(), put(c.header+headerTime, asm.R0))
	}
	if c.env.Hook != Uprobe {
		c.prepareKernel(slices.Contains(registers, c.cpu.PC))
	}
	if c.named {
		c.readComm()
	}
	if c.slots != nil {
		c.prepareSlots()
	}
	c.emit(asm.Mov.Imm(acc, 0), asm.Mov.Imm(why, 0))
}

// plan mirrors plan.Plan.Run.
func (c *compiler) plan(p *plan.Plan) {
	done := c.label()
	c.cut()
	if c.env.Syscalls != nil {
		c.emit(get(asm.R1, atSyscall))
		c.ifImm(asm.JNE, asm.R1, c.env.Syscalls[c.row], done)
	}
	c.emit(asm.Mov.Imm(asm.R2, c.row))
	c.findRow(asm.R2)
	c.emit(asm.LoadMem(asm.R2, asm.R1, rowEnabled, asm.Word))
	c.ifImm(asm.JEq, asm.R2, 0, done)
	c.emit(
		asm.LoadMem(asm.R2, asm.R1, rowPoint, asm.Word),
		asm.StoreMem(scratch, c.header+headerPoint, asm.R2, asm.Word),
		asm.LoadMem(asm.R2, asm.R1, rowSite, asm.Word),
		put(atSite, asm.R2),
	)
	c.forgetMemo()
	c.recordSize, c.frames = p.RecordSize(), c.firstFrame
	if c.searches {
		c.zero(atRounds, 8)
	}
	if p.Emit {
		filtered := c.label()
		c.require(p.Guard, filtered)
		if p.Handler != nil {
			c.handler(p, filtered)
		}
		c.record(p)
		c.mark(filtered)
	}
	for i, u := range p.Updates {
		c.memo.updates = i
		c.update(u)
	}
	c.mark(done)
}

// require goes to otherwise unless the guard holds.
func (c *compiler) require(guard plan.Expr, otherwise label) {
	if guard != nil {
		c.eval(guard, 0, otherwise)
		c.ifImm(asm.JEq, acc, 0, otherwise)
	}
}
