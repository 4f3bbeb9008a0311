package plan

// The functions here make expressions in their simplest form. Back ends with a narrow language, and the resolver's
// reasoning about addresses, rely on a sum having at most one constant, as its last operand.

// Plus returns e + n.
func Plus(e Expr, n int64) Expr { return Combine(Add, e, Const(n)) }

// SplitOffset takes e apart into base + offset.
func SplitOffset(e Expr) (base Expr, offset int64) {
	if sum, ok := e.(Binary); ok && sum.Op == Add {
		if n, ok := sum.Y.(Const); ok {
			return sum.X, int64(n)
		}
	}
	return e, 0
}

// Combine returns x op y.
func Combine(op Op, x, y Expr) Expr {
	m, xConst := x.(Const)
	n, yConst := y.(Const)
	switch {
	case xConst && yConst:
		v, fault := op.Apply(uint64(m), uint64(n))
		if fault != OK {
			return Fail(fault)
		}
		return Const(v)
	case xConst && (op == Add || op == Mul):
		return Combine(op, y, x)
	case yConst && op == Sub:
		return Combine(Add, x, -n)
	case yConst && n == 0 && (op == Or || op == Shl || op == ShrU), yConst && n == 1 && op == Mul:
		return x
	case op != Add:
		return Binary{op, x, y}
	}
	base, offset := SplitOffset(x)
	if yConst {
		offset += int64(n)
	} else {
		other, more := SplitOffset(y)
		base, offset = Binary{Add, base, other}, offset+more
	}
	if offset == 0 {
		return base
	}
	return Binary{Add, base, Const(offset)}
}

// Bits returns bits bits of e, from bit shift up, extended to 64.
func Bits(e Expr, shift, bits int, signed bool) Expr {
	take := Extract{e, uint8(shift), uint8(bits), signed}
	switch e := e.(type) {
	case Const:
		return Const(take.Apply(uint64(e)))
	case Extract:
		if shift+bits <= int(e.Bits) {
			return Bits(e.X, int(e.Shift)+shift, bits, signed)
		}
	case Load:
		if shift == 0 && bits >= 8*int(e.Size) && (!signed || bits > 8*int(e.Size)) {
			return e
		}
	}
	if bits == 64 {
		return e
	}
	return take
}

// If returns then where cond is not 0, and otherwise els.
func If(cond, then, els Expr) Expr {
	switch c, known := cond.(Const); {
	case known && c == 0:
		return els
	case known:
		return then
	}
	return Select{cond, then, els}
}

// Not returns 1 where e is 0, and otherwise 0.
func Not(e Expr) Expr { return Combine(Eq, e, Const(0)) }

// Both returns a condition that holds where a and b do. Either may be nil, which always holds.
func Both(a, b Expr) Expr {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return If(a, b, Const(0))
}
