package compile

import (
	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// handler runs a plan's steps. It goes to handled if the hit needs no record.
func (c *compiler) handler(p *plan.Plan, handled label) {
	send := c.label()
	c.findSwitch()
	c.emit(asm.LoadMem(asm.R1, asm.R1, 0, asm.Byte))
	c.ifImm(asm.JNE, asm.R1, 0, send)
	c.tallies = 0
	steps{compiler: c}.step(p.Handler, handled, send)
	c.mark(send)
	c.cut()
}

// findSwitch points R1 at the byte of Control.Recalled that is for the running plan.
func (c *compiler) findSwitch() {
	c.emit(asm.Mov.Imm(asm.R2, c.row))
	c.findRow(asm.R2)
	c.emit(
		asm.LoadMem(asm.R2, asm.R1, rowProbe, asm.Word),
		asm.And.Imm(asm.R2, int32(len(Control{}.Recalled)-1)),
		asm.LoadMapValue(asm.R1, c.env.Control.FD(), controlRecalled),
		asm.Add.Reg(asm.R1, asm.R2),
	)
}

// steps compiles those of one handler.
type steps struct {
	*compiler
	// tables is set after a plan.Share.
	tables *plan.Store
}

func (c steps) step(step plan.Step, handled, send label) {
	switch s := step.(type) {
	case *plan.Take:
		c.takeInto(s.Capture, c.variable(s.Into))
		c.step(s.Then, handled, send)
	case *plan.Let:
		c.eval(s.Value, 0, send)
		c.emit(put(c.variable(s.Var), acc))
		c.step(s.Then, handled, send)
	case *plan.Test:
		otherwise := c.label()
		c.eval(s.If, 0, send)
		c.ifImm(asm.JEq, acc, 0, otherwise)
		c.step(s.Then, handled, send)
		c.mark(otherwise)
		c.step(s.Else, handled, send)
	case *plan.Share:
		c.share(s, handled, send)
	case *plan.Hold:
		c.hold(s, handled, send)
	case *plan.Get:
		c.getItem(s, send)
		c.step(s.Then, handled, send)
	case *plan.TakeStack:
		c.takeStack(s)
		c.step(s.Then, handled, send)
	case *plan.KeepStack:
		c.keepStack(s, send)
		c.step(s.Then, handled, send)
	case *plan.Tally:
		c.commit(s, send)
		c.jump(handled)
	case *plan.Send:
		if s.Final {
			c.findSwitch()
			c.emit(asm.StoreImm(asm.R1, 0, 1, asm.Byte))
		}
		c.jump(send)
	}
}

// variable is where a plan.Var lies in the scratch buffer.
func (c *compiler) variable(v plan.Var) int16 { return c.variables + 8*int16(v) }

// handlerSize is what a plan's steps need of the scratch buffer.
func handlerSize(p *plan.Plan) (size int16) {
	if p.Handler == nil {
		return 0
	}
	plan.Steps(p.Handler, func(step plan.Step) {
		switch s := step.(type) {
		case *plan.Take:
			size = max(size, int16(s.Into)+2+int16(plan.TextVars(s.Max)))
		case *plan.Let:
			size = max(size, int16(s.Var)+1)
		case *plan.Hold:
			size = max(size, int16(s.Into)+1)
		case *plan.Get:
			size = max(size, int16(s.Into)+2)
		case *plan.TakeStack:
			size = max(size, int16(s.Into)+2)
		}
	})
	return tallyRoom + 8*size
}

// takeInto makes a capture as plan.Take says.
func (c *compiler) takeInto(what plan.Capture, fault int16) {
	failed, done := c.label(), c.label()
	value, size := fault+8, int16(8)
	c.eval(what.From, 0, failed)
	if what.Kind == plan.Word {
		c.emit(asm.Mov.Imm(why, int32(plan.OK)))
	} else {
		size += 8 * int16(plan.TextVars(what.Max))
		c.emit(put(temp(0), acc))
		if what.Kind == plan.Bytes {
			c.eval(what.Len, 1, failed)
		}
		c.zero(value, size)
		c.emit(get(asm.R7, temp(0)))
		c.point(asm.R8, value+8)
		c.copyBytes(what, failed)
	}
	c.emit(put(value, acc))
	c.jump(done)
	c.mark(failed)
	c.zero(value, size)
	c.mark(done)
	c.emit(put(fault, why))
}

// fact leaves a plan.Fact in acc.
func (c *compiler) fact(f plan.Fact) {
	switch f {
	case plan.FactPID:
		c.emit(asm.LoadMem(acc, scratch, c.header+headerPID, asm.Word))
	case plan.FactTID:
		c.emit(asm.LoadMem(acc, scratch, c.header+headerTID, asm.Word))
	case plan.FactCPU:
		c.emit(asm.FnGetSmpProcessorId.Call())
	default:
		c.emit(get(acc, c.header+headerComm+8*int16(f-plan.FactCommLow)))
	}
}
