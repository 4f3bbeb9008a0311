package compile

import (
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// all stands for as many values as there are at run time.
const all = lua.MultRet

var arithmeticOps = map[string]int{
	"+": lua.OP_ADD, "-": lua.OP_SUB, "*": lua.OP_MUL, "/": lua.OP_DIV, "%": lua.OP_MOD, "^": lua.OP_POW,
}

// at gives the next instruction the line of e, unless the compiler made e up.
func (f *function) at(e ast.Expr) {
	if e.Line() > 0 {
		f.line = e.Line()
	}
}

// into computes one value in target, which it writes only after every read. It
// leaves the free registers as they were, and target may be the first of them.
func (f *function) into(target int, expression ast.Expr) {
	free := f.free
	f.at(expression)
	emit := func(op, b, c int) {
		f.at(expression)
		f.emit(op, target, b, c)
	}
	switch e := expression.(type) {
	case *ast.NilExpr:
		emit(lua.OP_LOADNIL, target, 0)
	case *ast.TrueExpr:
		emit(lua.OP_LOADBOOL, 1, 0)
	case *ast.FalseExpr:
		emit(lua.OP_LOADBOOL, 0, 0)
	case *ast.NumberExpr, *ast.StringExpr:
		emit(lua.OP_LOADK, f.constant(f.literal(e)), 0)
	case *ast.IdentExpr:
		v := f.resolve(e.Value)
		f.noteUse(v, e)
		f.noteRead(v, e)
		emit(v.read, v.index, 0)
	case *ast.AttrGetExpr:
		f.indexed = e
		emit(lua.OP_GETTABLE, f.register(f.object(e.Object)), f.operand(e.Key))
	case *ast.ArithmeticOpExpr:
		emit(arithmeticOps[e.Operator], f.operand(e.Lhs), f.operand(e.Rhs))
	case *ast.UnaryMinusOpExpr:
		emit(lua.OP_UNM, f.operand(e.Expr), 0)
	case *ast.UnaryNotOpExpr:
		emit(lua.OP_NOT, f.register(e.Expr), 0)
	case *ast.UnaryLenOpExpr:
		emit(lua.OP_LEN, f.register(e.Expr), 0)
	case *ast.StringConcatOpExpr:
		emit(lua.OP_CONCAT, free, f.pushChain(e))
	case *ast.RelationalOpExpr:
		holds := f.jumpIf(e, true)
		emit(lua.OP_LOADBOOL, 0, 1)
		f.patchJumps(f.here(), holds...)
		emit(lua.OP_LOADBOOL, 1, 0)
	case *ast.FunctionExpr:
		f.closure(target, e)
	default:
		f.pushInSteps(e)
		if target != free {
			emit(lua.OP_MOVE, free, 0)
		}
	}
	f.free = free
}

// pushInSteps pushes a value whose register is written before the last read.
func (f *function) pushInSteps(expression ast.Expr) {
	switch e := expression.(type) {
	case *ast.TableExpr:
		f.pushTable(e)
	case *ast.LogicalOpExpr:
		f.free = f.push(e.Lhs)
		f.emit(lua.OP_TEST, f.free, 0, bit(e.Operator == "or"))
		decided := f.jump()
		f.push(e.Rhs)
		f.patchJumps(f.here(), decided)
	default:
		f.pushMany(e, 1)
	}
}

// literal returns nil unless e is a string or a numeral.
func (f *function) literal(expression ast.Expr) lua.LValue {
	switch e := expression.(type) {
	case *ast.StringExpr:
		return lua.LString(e.Value)
	case *ast.NumberExpr:
		value, ok := f.chunk.Number(e.Value)
		if !ok {
			f.at(e)
			f.fail("malformed number near %q", e.Value)
		}
		return value
	}
	return nil
}

// push computes one value in a new register, and returns that.
func (f *function) push(e ast.Expr) int {
	f.into(f.free, e)
	return f.reserve(1)
}

// register returns a register that holds e: a local's own, or a new one.
func (f *function) register(e ast.Expr) int {
	if name, ok := e.(*ast.IdentExpr); ok {
		if v := f.resolve(name.Value); v.read == lua.OP_MOVE {
			f.noteRead(v, name)
			return v.index
		}
	}
	return f.push(e)
}

// operand is register for the places that also take a constant.
func (f *function) operand(e ast.Expr) int {
	if value := f.literal(e); value != nil {
		if index := f.constant(value); index < ConstantBit {
			return index | ConstantBit
		}
	}
	return f.register(e)
}

// pushChain pushes the parts of a .. b .. c, and returns the last register.
func (f *function) pushChain(e *ast.StringConcatOpExpr) int {
	f.push(e.Lhs)
	if rest, ok := e.Rhs.(*ast.StringConcatOpExpr); ok {
		return f.pushChain(rest)
	}
	return f.push(e.Rhs)
}

// isMany reports whether e gives all its values at the end of a list (manual §2.5).
func isMany(expression ast.Expr) bool {
	switch e := expression.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// pushMany pushes count values, or all, of a call or of "...".
func (f *function) pushMany(e ast.Expr, count int) {
	first := f.free
	if call, ok := e.(*ast.FuncCallExpr); ok {
		f.call(call, count)
	} else {
		f.at(e)
		if f.proto.IsVarArg == 0 {
			f.fail("cannot use '...' outside a vararg function")
		}
		f.emit(lua.OP_VARARG, first, count+1, 0)
	}
	f.free = first
	f.reserve(max(count, 0))
}

// pushAll pushes a list and returns its length, or all when its end is open.
func (f *function) pushAll(list []ast.Expr) int {
	for i, e := range list {
		if i == len(list)-1 && isMany(e) {
			f.pushMany(e, all)
			return all
		}
		f.push(e)
	}
	return len(list)
}

// pushExactly pushes a list, cut or padded to count, and returns the first register.
func (f *function) pushExactly(list []ast.Expr, count int) int {
	first := f.free
	for i, e := range list {
		if i == len(list)-1 && isMany(e) {
			f.pushMany(e, max(count-i, 0))
		} else {
			f.push(e)
		}
	}
	if missing := first + count - f.free; missing > 0 {
		f.emit(lua.OP_LOADNIL, f.reserve(missing), first+count-1, 0)
	}
	f.free = first + count
	return first
}

func (f *function) call(e *ast.FuncCallExpr, results int) {
	first := f.free
	f.called = e
	if e.Func != nil {
		f.push(e.Func)
	} else {
		receiver := f.register(e.Receiver)
		f.emit(lua.OP_SELF, first, receiver, f.operand(&ast.StringExpr{Value: e.Method}))
		f.free = first
		f.reserve(2)
	}
	size := 0
	if f.pushAll(e.Args) != all {
		size = f.free - first
	}
	f.at(e)
	pc := f.emit(lua.OP_CALL, first, size, results+1)
	f.proto.DbgCalls = append(f.proto.DbgCalls, lua.DbgCall{Name: calleeName(e), Pc: pc})
}

func calleeName(e *ast.FuncCallExpr) string {
	switch callee := e.Func.(type) {
	case nil:
		return e.Method
	case *ast.IdentExpr:
		return callee.Value
	case *ast.AttrGetExpr:
		if key, ok := callee.Key.(*ast.StringExpr); ok && key.Value != "" {
			return key.Value
		}
	}
	return "?"
}

// closure follows OP_CLOSURE with a word for each upvalue, which says where it is.
func (f *function) closure(target int, e *ast.FunctionExpr) {
	if len(f.proto.FunctionPrototypes) > maxBx {
		f.fail("function has more than %d functions in it; split it", maxBx)
	}
	inner := newFunction(f.chunk, f)
	inner.line = e.Line()
	inner.body(e)
	f.emit(lua.OP_CLOSURE, target, len(f.proto.FunctionPrototypes), 0)
	f.proto.FunctionPrototypes = append(f.proto.FunctionPrototypes, inner.proto)
	for _, u := range inner.upvalues {
		f.emit(u.source.read, noRegister, u.source.index, 0)
	}
}

func (f *function) pushTable(e *ast.TableExpr) {
	table := f.reserve(1)
	f.emit(lua.OP_NEWTABLE, table, 0, 0)
	batch := 0
	flush := func(count int) {
		batch++
		if batch <= maxC {
			f.emit(lua.OP_SETLIST, table, count, batch)
		} else if batch > maxBx {
			f.fail("table constructor has more than %d items; split it", maxBx*ListBatch)
		} else {
			f.emit(lua.OP_SETLIST, table, count, 0)
			f.emit(lua.OP_NOP, noRegister, batch, 0)
		}
		f.free = table + 1
	}
	for i, field := range e.Fields {
		switch free := f.free; {
		case field.Key != nil:
			f.emit(lua.OP_SETTABLE, table, f.operand(field.Key), f.operand(field.Value))
			f.free = free
		case i == len(e.Fields)-1 && isMany(field.Value):
			f.pushMany(field.Value, all)
			flush(0)
		case f.push(field.Value) == table+ListBatch:
			flush(ListBatch)
		}
	}
	if pending := f.free - table - 1; pending > 0 {
		flush(pending)
	}
}

// jumpIf returns jumps, still without a target, that are taken when e's truth is want.
func (f *function) jumpIf(expression ast.Expr, want bool) []int {
	free := f.free
	switch e := expression.(type) {
	case *ast.UnaryNotOpExpr:
		return f.jumpIf(e.Expr, !want)
	case *ast.LogicalOpExpr:
		decides := e.Operator == "or"
		early, late := f.jumpIf(e.Lhs, decides), f.jumpIf(e.Rhs, want)
		if decides == want {
			return append(early, late...)
		}
		f.patchJumps(f.here(), early...)
		return late
	case *ast.RelationalOpExpr:
		f.compare(e, want)
	default:
		f.emit(lua.OP_TEST, f.register(e), 0, bit(want))
	}
	f.free = free
	return []int{f.jump()}
}

func (f *function) compare(e *ast.RelationalOpExpr, want bool) {
	left, right := f.operand(e.Lhs), f.operand(e.Rhs)
	f.at(e)
	switch e.Operator {
	case "==":
		f.emit(lua.OP_EQ, bit(want), left, right)
	case "~=":
		f.emit(lua.OP_EQ, bit(!want), left, right)
	case "<":
		f.emit(lua.OP_LT, bit(want), left, right)
	case "<=":
		f.emit(lua.OP_LE, bit(want), left, right)
	case ">":
		f.emit(lua.OP_LT, bit(want), right, left)
	case ">=":
		f.emit(lua.OP_LE, bit(want), right, left)
	}
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
