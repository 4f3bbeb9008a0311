package compile

import (
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// OnlyIndexedUpvalue reports whether an upvalue of fn that keeps its value is a table that all code only indexes. Nothing
// can then tell the order of its keys, or its length.
func (as *Assignments) OnlyIndexedUpvalue(fn *lua.LFunction, index int) bool {
	h := as.upvalues[fn.Proto][index]
	return h.constructed && !h.passed && !h.byOwner
}

// OnlyIndexedGlobal is OnlyIndexedUpvalue for a global.
func (as *Assignments) OnlyIndexedGlobal(name string) bool {
	h := as.globalUses[name]
	return h != nil && h.constructed && !h.passed && !as.anyLoader
}

// usesOf returns the history that says how a variable's value is used.
func (f *function) usesOf(v variable) *History {
	if v.read == lua.OP_GETGLOBAL {
		return historyIn(f.chunk.Assignments, f.chunk.Assignments.globalUses, f.proto.Constants[v.index].String())
	}
	return f.historyOf(v)
}

// object notes that e is about to be compiled as the table of an index, and returns it.
func (f *function) object(e ast.Expr) ast.Expr {
	f.lastObject = e
	return e
}

// noteRead notes that an expression reads a variable.
func (f *function) noteRead(v variable, e *ast.IdentExpr) {
	if f.lastObject != ast.Expr(e) {
		f.usesOf(v).passed = true
	}
}

// noteGlobalValue notes that a variable, if it is a global, is given the nth of some values. That matters only if it gets no other.
func (f *function) noteGlobalValue(v variable, values []ast.Expr, n int) {
	if v.read == lua.OP_GETGLOBAL {
		f.usesOf(v).constructed = isConstructor(values, n)
	}
}

// isConstructor reports whether the nth of some values is a new table.
func isConstructor(values []ast.Expr, n int) bool {
	if n >= len(values) {
		return false
	}
	_, ok := values[n].(*ast.TableExpr)
	return ok
}
