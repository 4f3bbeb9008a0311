package capture

import (
	"fmt"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// asSymbol evaluates x:sym.
func (ev Evaluator) asSymbol(x Operand) (Operand, error) {
	address := x
	for i := 0; address.Type.Kind == types.Reference && i < types.MaxNesting; i++ {
		if inner := address.Type.Elem().Kind; inner != types.Pointer && inner != types.Reference {
			break // it refers to the function or the global itself
		}
		address = address.Pointee()
	}
	address, _ = unwrapPointer(address)
	t := address.Type
	if t.Kind != types.Pointer && t.Kind != types.Reference && (t.Kind != types.Int || t.Size < int64(ev.CPU.WordSize)) {
		return x, fmt.Errorf("%v is not an address; :sym takes a pointer, or an integer as wide as one", x.Type)
	}
	if t.Lang == types.Go && t.Kind == types.Pointer && t.Elem().Kind == types.Void && t.String() != "unsafe.Pointer" { // a func value points to its code's address
		address = Operand{Type: types.Raw(ev.CPU.WordSize), Loc: address.Pointee().Loc}
	}
	address.View = lang.Symbol{Address: address, LoadedAt: ev.LoadedAt}
	return address, nil
}

// symbol captures an address, which is named when the event is decoded.
func (b *Builder) symbol(s lang.Symbol, c context) (plan.Shape, error) {
	word, why := s.Address.Word()
	if why != nil {
		return nil, why
	}
	source, err := b.Add(plan.Capture{From: c.guard(word), Symbolic: true})
	shape := plan.Symbol{CaptureRef: source}
	if err == nil && s.LoadedAt != nil {
		if object, err := b.Add(plan.Capture{From: c.guard(s.LoadedAt(plan.NonNull{X: word})), Guess: true}); err == nil {
			shape.Object = &object
		}
	}
	return shape, err
}
