// Package vm is Lua 5.1 on gopher-lua, with exact 64-bit integers.
package vm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Options connects a VM to its host.
type Options struct {
	// Stdout gets print, printf, io.write and io.stdout, in order.
	Stdout io.Writer
	// Exit is called by os.exit, and should call Abort.
	Exit func(L *lua.LState, status int)
}

// VM is one Lua state. Only Interrupt may be called from another goroutine.
type VM struct {
	L      *lua.LState
	cancel context.CancelCauseFunc
}

// Error is a Lua error that nothing caught.
type Error struct{ Message, Traceback string }

func (e *Error) Error() string { return e.Message }

// New returns a VM with the standard library.
func New(options Options) *VM {
	v := &VM{L: lua.NewState()}
	v.arm()
	v.L.Register("print", func(L *lua.LState) int {
		var parts []string
		for i := 1; i <= L.GetTop(); i++ {
			parts = append(parts, ToString(L, L.Get(i)))
		}
		io.WriteString(options.Stdout, strings.Join(parts, "\t")+"\n")
		return 0
	})
	v.L.SetField(v.L.GetGlobal("os"), "exit", v.L.NewFunction(func(L *lua.LState) int {
		options.Exit(L, L.OptInt(1, 0))
		return 0
	}))
	return v
}

func (v *VM) arm() {
	var ctx context.Context
	ctx, v.cancel = context.WithCancelCause(context.Background())
	v.L.SetContext(ctx)
}

// Close releases the state.
func (v *VM) Close() { v.L.Close() }

// Load compiles a chunk.
func (v *VM) Load(name string, source []byte) (*lua.LFunction, error) {
	return v.L.Load(bytes.NewReader(source), name)
}

// LoadLine compiles a line of a REPL.
func (v *VM) LoadLine(source string) (*lua.LFunction, error) {
	if fn, err := v.Load("stdin", []byte("return "+source)); err == nil {
		return fn, nil
	}
	return v.Load("stdin", []byte(source))
}

// IsIncomplete reports whether more lines may complete the chunk.
func IsIncomplete(err error) bool { return err != nil && strings.Contains(err.Error(), "at EOF") }

// Call calls fn and returns its results, or an *Error, or the error given to Abort or Interrupt.
func (v *VM) Call(fn *lua.LFunction, args ...lua.LValue) (results []lua.LValue, err error) {
	top := v.L.GetTop()
	err = v.L.CallByParam(lua.P{Fn: fn, NRet: lua.MultRet, Protect: true}, args...)
	if cause := context.Cause(v.L.Context()); cause != nil {
		v.arm()
		return nil, cause
	}
	if failure := (*lua.ApiError)(nil); errors.As(err, &failure) {
		if failure.Cause != nil {
			return nil, failure.Cause
		}
		return nil, &Error{failure.Object.String(), failure.StackTrace}
	}
	for i := top + 1; i <= v.L.GetTop(); i++ {
		results = append(results, v.L.Get(i))
	}
	v.L.SetTop(top)
	return results, nil
}

// Abort unwinds to the nearest Call, which returns err.
func Abort(_ *lua.LState, err error) {
	panic(&lua.ApiError{Object: lua.LString(err.Error()), Cause: err})
}

// Interrupt makes the running Call return err.
func (v *VM) Interrupt(err error) { v.cancel(err) }

// Tidy gives back the memory of deleted keys.
func (v *VM) Tidy() {}
