package plan

// Examples returns a small expression for each kind of node, which has that node at its root and otherwise only constants
// and the register pointer. That must hold the address of 8 readable bytes. Tests run each one on every back end.
func Examples(pointer Reg) []Expr {
	return []Expr{
		Const(7), pointer, Now{}, Payload{}, Fail(Null), Var(0), FactTID,
		Load{pointer, 8}, Binary{Xor, pointer, Const(7)}, Extract{pointer, 4, 30, true}, Select{pointer, Const(7), Const(8)},
		NonNull{pointer}, Try{Fail(Null), pointer}, Saved{0, pointer},
	}
}
