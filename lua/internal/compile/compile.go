// Package compile turns Lua source into gopher-lua's function prototypes.
//
// source.go cleans the text and hands it to gopher-lua's parser, unless depth.go
// finds it too deep. statement.go and expression.go then generate code in one
// walk over the tree, with the registers, scopes and constants that function.go
// keeps. describe.go reads the code back, to name a value in an error message,
// and assignments.go notes which variables never change.
//
// It stands in for lua.Compile, which miscompiles ordinary programs: multiple
// assignment, generic for, break past a closure, "and" and "or" assigned to a
// local, and long table constructors. The result runs only on package vm.
package compile

import (
	"fmt"
	"maps"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// Error is a syntax error, or a limit that the source exceeds.
type Error struct {
	Name    string
	Line    int
	Message string
	// Incomplete says that more lines may complete the chunk.
	Incomplete bool
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.Name, e.Line, e.Message) }

// Locals holds, by name, the top-level locals that outlive their chunks.
type Locals map[string]*lua.Upvalue

// Chunk describes one piece of source.
type Chunk struct {
	Name   string
	Source []byte
	// Number gives the value of a numeral, or false when it is malformed.
	Number func(numeral string) (lua.LValue, bool)
	// Locals, unless nil, is in scope, and gains the chunk's top-level locals.
	Locals Locals
	// Assignments is told of the chunk's assignments. Once says that the chunk will run no more than once.
	Assignments *Assignments
	Once        bool

	// declared counts, by name, the locals that are in scope in the function being compiled and those around it.
	declared map[string]int
}

// Compile returns the chunk as a function with no Env yet, or an *Error.
func (c Chunk) Compile() (fn *lua.LFunction, err error) {
	body, err := Parse(c.Name, c.Source)
	if err != nil {
		return nil, err
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Error:
			fn, err = nil, failure
		default:
			panic(failure)
		}
	}()
	c.declared = map[string]int{}
	f := newFunction(&c, nil)
	f.body(&ast.FunctionExpr{ParList: &ast.ParList{HasVargs: true}, Stmts: body})
	fn = &lua.LFunction{Proto: f.proto}
	used := Locals{}
	for _, u := range f.upvalues {
		fn.Upvalues = append(fn.Upvalues, u.cell)
		used[u.name] = u.cell
	}
	maps.Copy(c.Locals, used)
	return fn, nil
}
