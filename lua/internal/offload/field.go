package offload

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/lua/internal/scalar"
	"probescript/lua/internal/vm"
)

// field is a captured value that the handler has not used yet. The steps read it only once it is used.
type field struct {
	name  string
	shape plan.Shape
}

// enum is a value that Lua sees as a string if it has an enumerator, and otherwise as a number.
type enum struct {
	field
	number
	names map[uint64]string
}

func (p *path) field(name string) symbol {
	for _, f := range p.Point.Fields {
		if f.Name != name {
			continue
		}
		switch shape := f.Shape.(type) {
		case plan.OfLastEntry: // the point ends only one call
			f.Shape = shape.Shape
		case plan.FromEntry:
			p.refuse("e.%s comes with more than a few numbers from the call's entry, and they meet its return outside the kernel", name)
		case plan.Duration:
			return number{p.let(p.Point.Plan.Elapsed()), intervalOf(0, math.MaxInt64)}
		}
		return field{name, f.Shape}
	}
	id := func(fact plan.Fact) symbol { return number{fact, intervalOf(0, math.MaxInt32)} }
	switch name {
	case "pid":
		return id(plan.FactPID)
	case "tid":
		return id(plan.FactTID)
	case "cpu":
		return id(plan.FactCPU)
	case "comm":
		return text{words: []plan.Expr{plan.FactCommLow, plan.FactCommHigh}, noNUL: true}
	case "time":
		return p.time()
	}
	return known{p.Constant(name)}
}

// read turns a field into its value. The path forks if the field may be nil, or is a boolean.
func (p *path) read(v symbol) symbol {
	switch v := p.itemOf(v).(type) {
	case stored:
		return p.readStored(v)
	case formatted, allFormatted:
		p.refuse("what hex or texts gives can only be a key")
	}
	f, ok := v.(field)
	if !ok {
		return v
	}
	switch shape := f.shape.(type) {
	case plan.Missing:
		return none
	case plan.Known:
		if v := value.Value(shape); !v.HasParts() {
			return known{scalar.ToLua(value.Value(shape))}
		}
	case plan.Text:
		if t, fault := p.takeText(f, shape); p.test(isPresent(fault)) {
			p.checkArray(shape)
			return t
		}
		return none
	case plan.Scalar:
		return p.readScalar(f, shape)
	}
	p.refuse("e.%s is neither an integer nor a string", f.name)
	return nil
}

func (p *path) readScalar(f field, shape plan.Scalar) symbol {
	if shape.Kind == value.KindFloat {
		p.refuse("e.%s is a float", f.name)
	}
	word, fault := p.takeWord(f, shape)
	switch n := (number{word, intervalOfType(shape.Kind == value.KindInt, shape.Size)}); {
	case p.test(fault):
		return none
	case shape.Kind == value.KindBool:
		return known{lua.LBool(p.test(word))}
	case len(shape.Names) > 0:
		return enum{f, n, shape.Names}
	default:
		return n
	}
}

// captureOf returns the capture that holds all of a field, and nothing else.
func (p *path) captureOf(f field, source plan.CaptureRef) plan.Capture {
	if source.Bits != 0 {
		p.refuse("e.%s is cut from a larger capture", f.name)
	}
	return p.Point.Plan.Captures[source.Capture]
}

func (p *path) takeWord(f field, shape plan.Scalar) (word, fault plan.Expr) {
	c := p.captureOf(f, shape.CaptureRef)
	if !plan.Any(c.From, p.mayFault) {
		return c.From, plan.Const(plan.OK)
	}
	first := p.take(c)
	return first + 1, first
}

func (p *path) mayFault(e plan.Expr) bool {
	switch e := e.(type) {
	case plan.Const, plan.Extract, plan.Select, plan.Now:
		return false
	case plan.Reg:
		return !p.Point.CPU.KernelShows(arch.Reg(e))
	case plan.Binary:
		return e.Op >= plan.DivU && e.Op <= plan.ModS
	}
	return true
}

// isEnumerator is == for an enum.
func (p *path) isEnumerator(e enum, other symbol) bool {
	k, ok := other.(known)
	if !ok {
		p.plain(e)
	}
	if name, isName := k.LValue.(lua.LString); isName {
		return slices.ContainsFunc(slices.Sorted(maps.Keys(e.names)), func(word uint64) bool {
			return e.names[word] == string(name) && p.test(plan.Combine(plan.Eq, e.expr, plan.Const(word)))
		})
	}
	word, isWord := vm.ToBits(k.LValue)
	_, hasName := e.names[word]
	return isWord && !hasName && p.equalNumbers(e.number, k)
}

// decodeWord gives the value that an event would have for a scalar.
func decodeWord(shape plan.Scalar, word, fault uint64) value.Value {
	shape.CaptureRef = plan.CaptureRef{}
	data := append(binary.LittleEndian.AppendUint64(make([]byte, 0, 9), word), byte(fault))
	return shape.Decode(plan.Record{Captures: 1, Data: data})
}
