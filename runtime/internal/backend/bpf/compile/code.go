package compile

import (
	"slices"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// label names a place in the code. The zero label is none.
type label int32

// item is an instruction, a label's place, or a place where the code may be cut.
type item struct {
	kind itemKind
	ins  asm.Instruction
	// label is what a mark places, or where a jump goes.
	label label
}

type itemKind uint8

const (
	instruction itemKind = iota
	mark
	cut
)

// code collects one function. It drops what cannot be reached, which the verifier would refuse.
type code struct {
	items []item
	// wanted says, for each label from 1 up, whether a jump goes there.
	wanted []bool
	dead   bool
}

func (c *code) label() label {
	c.wanted = append(c.wanted, false)
	return label(len(c.wanted))
}

func (c *code) emit(insns ...asm.Instruction) {
	if c.dead {
		return
	}
	for _, ins := range insns {
		c.items = append(c.items, item{ins: ins})
	}
}

func (c *code) mark(l label) {
	c.items = append(c.items, item{kind: mark, label: l})
	c.dead = c.dead && !c.wanted[l-1]
}

// cut says that nothing is live here but acc, why and scratch. The same must hold where any jump across it lands,
// and none may go backwards.
func (c *code) cut() {
	if !c.dead {
		c.items = append(c.items, item{kind: cut})
	}
}

func (c *code) branch(ins asm.Instruction, to label) {
	if !c.dead {
		c.items = append(c.items, item{ins: ins, label: to})
		c.wanted[to-1] = true
	}
}

func (c *code) ifImm(op asm.JumpOp, r asm.Register, value int32, to label) {
	c.branch(asm.Instruction{OpCode: op.Op(asm.ImmSource), Dst: r, Constant: int64(value)}, to)
}

func (c *code) ifReg(op asm.JumpOp, x, y asm.Register, to label) {
	c.branch(asm.Instruction{OpCode: op.Op(asm.RegSource), Dst: x, Src: y}, to)
}

func (c *code) jump(to label) {
	c.branch(asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource)}, to)
	c.dead = true
}

// exit returns R0.
func (c *code) exit() {
	c.emit(asm.Return())
	c.dead = true
}

func (c *code) ret(value int32) {
	c.emit(asm.Mov.Imm(asm.R0, value))
	c.exit()
}

// take returns the items so far, and starts a new function.
func (c *code) take() []item {
	items := c.items
	c.items, c.dead = nil, false
	return items
}

// assemble resolves the jumps of one function.
func assemble(items []item) asm.Instructions {
	places := map[label]int{}
	at := 0
	for _, it := range items {
		if it.kind == mark {
			places[it.label] = at
		}
		at += it.slots()
	}
	insns := make(asm.Instructions, 0, len(items))
	at = 0
	for _, it := range items {
		at += it.slots()
		if it.kind != instruction {
			continue
		}
		if it.label != 0 {
			it.ins.Offset = int16(places[it.label] - at)
		}
		insns = append(insns, it.ins)
	}
	return insns
}

// slots is the item's length, in the unit of jumps.
func (it item) slots() int {
	if it.kind != instruction {
		return 0
	}
	return int(it.ins.Size() / asm.InstructionSize)
}

// routine is a global function of two words. The verifier checks it once, apart from its callers.
type routine struct {
	name string
	body func()
}

// call calls the routine, which is added to the program at its first call.
func (c *compiler) call(r routine) {
	if c.dead {
		return
	}
	c.emit(asm.Call.Label(r.name))
	for _, known := range c.routines {
		if known.name == r.name {
			return
		}
	}
	c.routines = append(c.routines, r)
}

// callWithThree is call for a routine of three words.
func (c *compiler) callWithThree(r routine) {
	c.call(r)
	c.ofThree = append(c.ofThree, r.name)
}

// address loads that of a callback.
func address(r asm.Register, callback string) asm.Instruction {
	return asm.Instruction{OpCode: asm.LoadImmOp(asm.DWord), Dst: r, Src: asm.PseudoFunc, Constant: -1}.WithReference(callback)
}

// link returns the current function, followed by all that it calls.
func (c *compiler) link() asm.Instructions {
	insns := assemble(c.take())
	if len(c.routines)+len(c.callbacks) == 0 {
		return insns
	}
	word := &btf.Int{Name: "word", Size: 8}
	params := []btf.FuncParam{{Name: "a", Type: word}, {Name: "b", Type: word}, {Name: "c", Type: word}}
	declare := func(first *asm.Instruction, name string, signature *btf.FuncProto, linkage btf.FuncLinkage) {
		*first = btf.WithFuncMetadata(first.WithSymbol(name), &btf.Func{Name: name, Type: signature, Linkage: linkage})
	}
	declare(&insns[0], "probescript", &btf.FuncProto{Return: word}, btf.StaticFunc)
	add := func(r routine, linkage btf.FuncLinkage) {
		r.body()
		body, params := assemble(c.take()), params[:2]
		if slices.Contains(c.ofThree, r.name) {
			params = params[:3]
		}
		declare(&body[0], r.name, &btf.FuncProto{Return: word, Params: params}, linkage)
		insns = append(insns, body...)
	}
	for routines, callbacks := 0, 0; routines+callbacks < len(c.routines)+len(c.callbacks); { // each may bring more
		if routines < len(c.routines) {
			add(c.routines[routines], btf.GlobalFunc)
			routines++
		} else {
			add(c.callbacks[callbacks], btf.StaticFunc)
			callbacks++
		}
	}
	return insns
}

// Atomic is op.Mem with the operation in its immediate. cilium/ebpf v0.22.0 leaves that 0, which makes each an add.
func Atomic(op asm.AtomicOp, dst, src asm.Register, size asm.Size, offset int16) asm.Instruction {
	ins := op.Mem(dst, src, size, offset)
	ins.Constant = int64(op >> 8)
	return ins
}
