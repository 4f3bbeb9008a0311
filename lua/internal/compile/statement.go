package compile

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

func (f *function) statements(list []ast.Stmt) {
	f.depth++
	for _, s := range list {
		f.line = s.Line()
		f.statement(s)
		f.free = len(f.locals)
	}
	f.depth--
}

// block compiles a scope that starts with the named locals.
func (f *function) block(list []ast.Stmt, names ...string) {
	first := len(f.locals)
	f.reserve(len(names))
	f.declare(names...)
	f.statements(list)
	f.closeFrom(first)
	f.forget(first)
}

func (f *function) statement(statement ast.Stmt) {
	switch s := statement.(type) {
	case *ast.AssignStmt:
		f.assign(s.Lhs, s.Rhs)
	case *ast.LocalAssignStmt:
		f.local(s)
	case *ast.FuncCallStmt:
		f.pushMany(s.Expr, 0)
	case *ast.FuncDefStmt:
		f.define(s)
	case *ast.DoBlockStmt:
		f.block(s.Stmts)
	case *ast.IfStmt:
		f.choose(s)
	case *ast.ReturnStmt:
		f.leave(s.Exprs)
	case *ast.WhileStmt:
		f.inLoop(func() { f.while(s) })
	case *ast.RepeatStmt:
		f.inLoop(func() { f.repeat(s) })
	case *ast.NumberForStmt:
		f.inLoop(func() { f.numericFor(s) })
	case *ast.GenericForStmt:
		f.inLoop(func() { f.genericFor(s) })
	case *ast.BreakStmt:
		if f.loop == nil {
			f.fail("no loop to break")
		}
		f.closeFrom(f.loop.firstLocal)
		f.loop.breaks = append(f.loop.breaks, f.jump())
	default:
		f.fail("Lua 5.1 has no goto or labels; use if, break or return")
	}
}

// assign evaluates every expression before it stores any (manual §2.4.3).
func (f *function) assign(targets, values []ast.Expr) {
	if len(targets) == 1 && len(values) == 1 {
		f.assignOne(targets[0], values[0])
		return
	}
	tables := make([]int, len(targets))
	for i, target := range targets {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			tables[i] = f.push(f.object(field.Object))
			f.push(field.Key)
		}
	}
	first := f.pushExactly(values, len(targets))
	for i, target := range slices.Backward(targets) {
		f.line = target.Line()
		if name, ok := target.(*ast.IdentExpr); ok {
			to := f.resolve(name.Value)
			f.store(to, first+i)
			f.noteGlobalValue(to, values, i)
		} else {
			f.emit(lua.OP_SETTABLE, tables[i], tables[i]+1, first+i)
		}
	}
}

func (f *function) assignOne(target, value ast.Expr) {
	switch t := target.(type) {
	case *ast.AttrGetExpr:
		table, key, source := f.register(f.object(t.Object)), f.operand(t.Key), f.operand(value)
		f.line = t.Line()
		f.emit(lua.OP_SETTABLE, table, key, source)
	case *ast.IdentExpr:
		if to := f.resolve(t.Value); to.read == lua.OP_MOVE {
			f.noteAssignment(to)
			f.into(to.index, value)
		} else {
			f.store(to, f.register(value))
			f.noteGlobalValue(to, []ast.Expr{value}, 0)
		}
	}
}

func (f *function) local(s *ast.LocalAssignStmt) {
	// Only "local function", whose name is in scope in its body, has a last line.
	recursive := s.LastLine() != 0
	persists := f.chunk.Locals != nil && f.parent == nil && f.depth == 1
	switch {
	case persists && recursive:
		to := f.persist(s.Names[0])
		f.store(to, f.push(s.Exprs[0]))
	case persists:
		first := f.pushExactly(s.Exprs, len(s.Names))
		for i, name := range s.Names {
			f.store(f.persist(name), first+i)
		}
	case recursive:
		register := f.reserve(1)
		f.declare(s.Names...)
		f.into(register, s.Exprs[0])
	default:
		first := f.pushExactly(s.Exprs, len(s.Names))
		f.declare(s.Names...)
		for i := range s.Names {
			f.locals[first+i].history.constructed = isConstructor(s.Exprs, i)
		}
	}
}

// persist declares a variable that later chunks can see.
func (f *function) persist(name string) variable {
	cell := &lua.Upvalue{}
	cell.SetValue(lua.LNil)
	return f.addUpvalue(upvalue{name: name, cell: cell, history: f.chunk.Assignments.ofCell(cell)})
}

func (f *function) define(s *ast.FuncDefStmt) {
	target := s.Name.Func
	if target == nil {
		target = &ast.AttrGetExpr{Object: s.Name.Receiver, Key: &ast.StringExpr{Value: s.Name.Method}}
		target.SetLine(s.Line())
		s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
	}
	f.assignOne(target, s.Func)
}

func (f *function) choose(s *ast.IfStmt) {
	skips := f.jumpIf(s.Condition, false)
	f.block(s.Then)
	if len(s.Else) > 0 {
		end := f.jump()
		f.patchJumps(f.here(), skips...)
		f.block(s.Else)
		skips = []int{end}
	}
	f.patchJumps(f.here(), skips...)
}

func (f *function) leave(values []ast.Expr) {
	if len(values) == 1 && !isMany(values[0]) {
		f.emit(lua.OP_RETURN, f.register(values[0]), 2, 0)
		return
	}
	first := f.free
	count := f.pushAll(values)
	if last := &f.proto.Code; len(values) == 1 && Instruction((*last)[f.here()-1]).Op() == lua.OP_CALL {
		(*last)[f.here()-1] += uint32(lua.OP_TAILCALL-lua.OP_CALL) << 26
	}
	f.emit(lua.OP_RETURN, first, count+1, 0)
}

func (f *function) inLoop(compile func()) {
	outer := f.loop
	f.loop = &loop{firstLocal: len(f.locals)}
	compile()
	f.forget(f.loop.firstLocal)
	f.patchJumps(f.here(), f.loop.breaks...)
	f.loop = outer
}

func (f *function) while(s *ast.WhileStmt) {
	start := f.here()
	f.loop.breaks = f.jumpIf(s.Condition, false)
	f.block(s.Stmts)
	f.patchJumps(start, f.jump())
}

// repeat keeps the body's locals in scope for the condition (manual §2.4.4).
func (f *function) repeat(s *ast.RepeatStmt) {
	start := f.here()
	f.statements(s.Stmts)
	exits := f.jumpIf(s.Condition, true)
	f.closeFrom(f.loop.firstLocal)
	f.patchJumps(start, f.jump())
	f.patchJumps(f.here(), exits...)
	f.closeFrom(f.loop.firstLocal)
}

func (f *function) numericFor(s *ast.NumberForStmt) {
	step := s.Step
	if step == nil {
		step = &ast.NumberExpr{Value: "1"}
	}
	first := f.push(s.Init)
	f.push(s.Limit)
	f.push(step)
	f.declare("(for index)", "(for limit)", "(for step)")
	f.line = s.Line()
	enter := f.emit(lua.OP_FORPREP, first, 0, 0)
	f.block(s.Stmts, s.Name)
	f.line = s.Line()
	f.patchJumps(enter+1, f.emit(lua.OP_FORLOOP, first, 0, 0))
	f.patchJumps(f.here(), enter) // taken when the loop runs no times
}

func (f *function) genericFor(s *ast.GenericForStmt) {
	first := f.pushExactly(s.Exprs, 3)
	f.declare("(for generator)", "(for state)", "(for control)")
	enter := f.jump()
	f.block(s.Stmts, s.Names...)
	f.line = s.Line()
	f.patchJumps(f.emit(lua.OP_TFORLOOP, first, 0, len(s.Names)), enter)
	f.patchJumps(enter+1, f.jump())
}
