package plan

// Examples returns a small expression for each kind of node, which has that node at its root and otherwise only constants
// and the register pointer. That must hold the address of 8 readable bytes. Tests run each one on every back end.
func Examples(pointer Reg) []Expr {
	return []Expr{
		Const(7), pointer, Now{}, Payload{}, Fail(Null), Var(0), FactTID,
		Load{pointer, 8}, Binary{Xor, pointer, Const(7)}, Extract{pointer, 4, 30, true}, Select{pointer, Const(7), Const(8)},
		NonNull{pointer}, Try{Fail(Null), pointer}, Saved{0, pointer},
		StackKey{PC: pointer}, Cursor(0), Find{Loop: exampleLoop(pointer), Value: Cursor(0)},
	}
}

// exampleLoop has an element at each of the 8 bytes at pointer that is even. Its first cursor is the byte's address.
func exampleLoop(pointer Reg) Loop {
	l := Loop{Rounds: 20, Shared: true}
	at, end := l.Cursor(pointer), l.Cursor(Plus(pointer, 8))
	l.While, l.When, l.Next[at] = Binary{Ne, at, end}, Not(Extract{Load{at, 1}, 0, 1, false}), Plus(at, 1)
	return l
}

// ExampleCaptures returns a capture of each kind, and one of each of the Examples that is not only for handlers or loops.
func ExampleCaptures(pointer Reg) []Capture {
	all := []Capture{
		{Kind: Bytes, From: pointer, Len: Const(8), Max: 8}, {Kind: CString, From: pointer, Max: 12}, {Kind: Stack, Max: 8}, {Kind: Callers, Max: 8},
		{Kind: Elements, From: pointer, Max: 100, Walk: &Walk{exampleLoop(pointer), []Capture{{From: Load{Cursor(0), 1}}}, 3, true}},
	}
	for _, e := range Examples(pointer) {
		switch e.(type) {
		case Var, Fact, Cursor, StackKey:
		default:
			all = append(all, Capture{From: e})
		}
	}
	return all
}

// ExampleHandler returns a handler with each kind of step that needs no store. If bit 3 of the word at pointer is 0, it sends
// the hit. Otherwise it tallies it under e and the first 8 bytes there, and sums that word.
func ExampleHandler(pointer Reg, e Expr) Step {
	const word, fault, length, bytes Var = 0, 1, 2, 3
	return &Let{word, Load{pointer, 8}, &Take{Capture{Kind: Bytes, From: pointer, Len: Const(8), Max: 12}, fault, &Test{
		If:   Binary{And, word, Const(8)},
		Then: &Tally{Key: []Expr{e, fault, length, bytes}, Sums: []Sum{{word, true}}},
		Else: &Send{},
	}}}
}

// ExampleStoreHandler returns a handler with each kind of step that uses a store. Its key is the low byte of the word at pointer.
// It adds that word to the key's item, or deletes the item if the word is negative, and tallies the hit under the earlier item
// and the number of its stack, whose record has that word. It sends the hit if the word is 0.
func ExampleStoreHandler(pointer Reg, store *Store) Step {
	const word, time, tag, earlier, stack Var = 0, 1, 2, 3, 4
	key := []Expr{Const(0), Extract{word, 0, 8, false}}
	leaf := func(put Put) Step { return &Tally{Key: []Expr{tag, earlier, stack}, Puts: []Put{put}} }
	change := &Test{Binary{LtS, word, Const(0)}, leaf(Put{Key: key}), leaf(Put{key, Const(1), Binary{Add, earlier, word}})}
	keep := &TakeStack{Fail(Unsupported), []Capture{{From: word}}, stack, &KeepStack{stack, change}}
	return &Share{store, &Let{word, Load{pointer, 8}, &Hold{Now{}, time, &Get{key, tag, &Test{word, keep, &Send{}}}}}}
}
