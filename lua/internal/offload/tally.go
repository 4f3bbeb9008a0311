package offload

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"math/bits"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/lua/internal/scalar"
	"probescript/lua/internal/vm"
)

// MaxKeyParts limits the keys of one update.
const MaxKeyParts = 16

// adder is the method add of an aggregation.
type adder struct{}

// add is one call of that method.
type add struct {
	to *agg.Map
	// amount is nil for a count, and for an update that has no number.
	amount *number
	keys   []symbol
	// from is the call's frame, for the place of an obstacle.
	from frame
}

// add notes a call. All that could raise an error is checked now, and the keys are read once the handler has ended.
func (p *path) add(args []symbol) {
	if len(args) == 0 {
		p.fail()
	}
	receiver, _ := args[0].(known)
	a := add{to: p.Aggregation(receiver.LValue), keys: args[1:], from: *p.frame}
	if a.to == nil {
		p.fail()
	}
	if !p.whole {
		p.send(false)
	}
	if why := p.Shared(a.to); why != "" {
		p.refuse("%s", why)
	}
	if a.to.Kind != plan.AggregateCount {
		if len(a.keys) == 0 {
			p.fail()
		}
		switch amount := p.plain(a.keys[0]); kind(amount) {
		case lua.LTNumber:
			a.amount = new(p.integer(amount))
		case lua.LTNil:
		default:
			p.fail()
		}
		a.keys = a.keys[1:]
	}
	if len(a.keys) > MaxKeyParts {
		p.fail()
	}
	p.adds = append(p.adds, a)
	if !slices.Contains(p.Adds, a.to) {
		p.Adds = append(p.Adds, a.to)
	}
}

// tallyBuilder builds the Tally of a path.
type tallyBuilder struct {
	*path
	plan.Tally
}

// tally returns the leaf that stands for all the path's adds, and for its assignments in tables.
func (p *path) tally() *plan.Tally {
	t := &tallyBuilder{path: p, Tally: plan.Tally{Puts: p.puts()}}
	var merges []func(*plan.Tallied)
	for _, a := range p.adds {
		p.frame = &a.from
		merges = append(merges, t.enter(a))
		if len(t.Key) > plan.MaxTallyKey || len(t.Sums) > plan.MaxSums {
			p.refuse("the handler adds more numbers, or has more strings for keys, than the kernel keeps for one hit")
		}
	}
	if merges != nil || t.Puts != nil {
		t.Merge = func(hits *plan.Tallied) {
			for _, merge := range merges {
				merge(hits)
			}
		}
	}
	return new(t.Tally)
}

// enter makes the tally keep what one add needs, and returns the function that updates the aggregation from that.
func (t *tallyBuilder) enter(a add) func(*plan.Tallied) {
	var parts []keyPart
	for _, v := range a.keys {
		parts = append(parts, t.keyPart(v))
	}
	run := func(hits *plan.Tallied) agg.Run { return agg.Run{Count: hits.Count} }
	if a.amount != nil {
		run = t.sum(*a.amount, &a.to.Aggregation)
	} else if a.to.Kind != plan.AggregateCount {
		return func(hits *plan.Tallied) { a.to.Skip(hits.Count) }
	}
	return func(hits *plan.Tallied) {
		var keys [MaxKeyParts]value.Value
		for i, part := range parts {
			keys[i] = part(hits)
		}
		a.to.AddAll(run(hits), keys[:len(parts)])
	}
}

// word makes an expression part of the key, and returns the function that reads it back.
func (t *tallyBuilder) word(e plan.Expr) func(key []uint64) uint64 {
	if c, ok := e.(plan.Const); ok {
		return func([]uint64) uint64 { return uint64(c) }
	}
	i := slices.Index(t.Key, e)
	if i < 0 {
		i, t.Key = len(t.Key), append(t.Key, e)
	}
	return func(key []uint64) uint64 { return key[i] }
}

// keyPart gives one key of an update.
type keyPart func(*plan.Tallied) value.Value

// keyPart makes a value part of the key.
func (t *tallyBuilder) keyPart(v symbol) keyPart {
	switch o := t.itemOf(v).(type) {
	case field:
		if shape, ok := o.shape.(*plan.Backtrace); ok {
			return t.keyByStack(o, shape)
		}
	case stored:
		if c, ok := t.readStored(o).(compound); ok {
			return t.keptStackPart(c)
		}
	}
	part := t.scalarPart(v)
	return func(hits *plan.Tallied) value.Value {
		key, _ := scalar.Key(part(hits.Key))
		return key
	}
}

// scalarPart is keyPart for all but a stack. A field that is nil needs no path of its own.
func (t *tallyBuilder) scalarPart(v symbol) func(key []uint64) lua.LValue {
	if s, ok := v.(formatted); ok {
		return t.formattedPart(s)
	}
	if f, ok := v.(field); ok {
		switch shape := f.shape.(type) {
		case plan.Scalar:
			w, why := t.takeWord(f, shape)
			word, fault := t.word(w), t.word(why)
			return func(key []uint64) lua.LValue { return scalar.ToLua(decodeWord(shape, word(key), fault(key))) }
		case plan.Text:
			text, fault := t.takeText(f, shape)
			t.checkArray(shape)
			return t.textPart(text, isPresent(fault))
		}
	}
	switch v := t.read(v).(type) {
	case text:
		return t.textPart(v, plan.Const(1))
	case known:
		if _, ok := scalar.Key(v.LValue); ok {
			return func([]uint64) lua.LValue { return v.LValue }
		}
	case number, quotient:
		n := t.integer(v)
		word := t.word(n.expr)
		if n.mayBeNegative() {
			return func(key []uint64) lua.LValue { return vm.Int(int64(word(key))) }
		}
		return func(key []uint64) lua.LValue { return vm.Uint(word(key)) }
	}
	t.refuse("a key is not a string, a number, a boolean or nil")
	return nil
}

func (t *tallyBuilder) textPart(s text, present plan.Expr) func(key []uint64) lua.LValue {
	t.complete(s)
	if s.noNUL {
		s.length = plan.Const(0)
	}
	isThere, length := t.word(present), t.word(s.length)
	var words []func([]uint64) uint64
	for _, e := range s.words {
		words = append(words, t.word(e))
	}
	return func(key []uint64) lua.LValue {
		if isThere(key) == 0 {
			return lua.LNil
		}
		var all []byte
		for _, word := range words {
			all = binary.LittleEndian.AppendUint64(all, word(key))
		}
		if s.noNUL {
			return lua.LString(all[:bytes.IndexByte(all, 0)])
		}
		return lua.LString(all[:length(key)])
	}
}

// sum makes the tally add a number up. A signed number is biased by 2^63, so that it keeps its order as an unsigned one.
// Its minimum is always kept, since that says whether a sum with missing updates can only be too low.
func (t *tallyBuilder) sum(n number, into *plan.Aggregation) func(*plan.Tallied) agg.Run {
	var raised uint64
	s := plan.Sum{Value: n.expr, Extremes: into.Kind >= plan.AggregateStats || n.mayBeNegative()}
	if n.mayBeNegative() {
		raised, s.Value = 1<<63, plan.Combine(plan.Xor, n.expr, plan.Const(1<<63))
	}
	i := slices.IndexFunc(t.Sums, func(other plan.Sum) bool { return other.Value == s.Value })
	if i < 0 {
		i, t.Sums = len(t.Sums), append(t.Sums, s)
	}
	t.Sums[i].Extremes = t.Sums[i].Extremes || s.Extremes
	if into.Kind == plan.AggregateHist {
		t.buckets(n, into.Linear)
	}
	lowered := func(high, low, count uint64) agg.Number {
		byHigh, byLow := bits.Mul64(count, raised)
		low, borrow := bits.Sub64(low, byLow, 0)
		return agg.Int128(high-byHigh-borrow, low)
	}
	return func(hits *plan.Tallied) agg.Run {
		s := hits.Sums[i]
		return agg.Run{Count: hits.Count, Sum: lowered(s.High, s.Low, hits.Count), Min: lowered(0, s.Least, 1), Max: lowered(0, s.Greatest, 1)}
	}
}

// buckets adds words to the key that are equal only for values in one bucket of a histogram.
func (t *tallyBuilder) buckets(n number, linear plan.Linear) {
	negative := t.let(isNegative(n))
	magnitude := t.let(plan.If(negative, plan.Combine(plan.Sub, plan.Const(0), n.expr), n.expr))
	// The bits that plan.LogBucket ignores: all from the first that is LogBits+1 below the top one.
	ignored := t.let(plan.Combine(plan.ShrU, magnitude, plan.Const(plan.LogBits+1)))
	for distance := 1; distance < 64; distance *= 2 {
		ignored = t.let(plan.Combine(plan.Or, ignored, plan.Combine(plan.ShrU, ignored, plan.Const(distance))))
	}
	t.word(negative)
	t.word(plan.Combine(plan.Or, magnitude, ignored))
	if linear.Step != 0 {
		low, high := constant(big.NewInt(linear.Min)), constant(big.NewInt(linear.Max))
		steps := plan.Combine(plan.DivU, plan.Combine(plan.Sub, n.expr, low.expr), plan.Const(linear.Step))
		t.word(plan.If(isLess(n, low), plan.Const(0), plan.If(isLess(n, high), plan.Plus(steps, 2), plan.Const(1))))
	}
}
