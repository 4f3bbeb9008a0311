// Package vm is Lua 5.1 with exact 64-bit integers, on gopher-lua's values,
// states and Go API.
//
// vm.go and load.go are what a host calls. Package compile makes the bytecode,
// and execute.go, frame.go and operator.go run it: each state gets them as its
// main loop, through the private fields that layout.go names. Nothing global in
// gopher-lua is changed. number.go and arithmetic.go keep integers exact, and
// table.go and traverse.go keep tables small. The lib_ files replace the parts
// of gopher-lua's library that differ from Lua 5.1's.
//
// A host must load code with Load and protect calls with Call, not with the
// methods of lua.LState, and read numbers with ToBits, ToFloat and ToString.
package vm

import (
	"io"
	"slices"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
)

// Limits, past which a script gets a Lua error.
const (
	maxCalls          = 20000 // as in Lua 5.1
	maxCoroutineCalls = 400   // each coroutine allocates them all
	maxResumes        = 200   // coroutines inside one another
	maxValues         = 1 << 24
	maxString         = 1 << 30 // from string.rep
)

// Options connects a VM to its host.
type Options struct {
	// Stdout gets print, printf, io.write and io.stdout, one Write for each call.
	// If it has a method Flush() error, io.flush and os.execute call that.
	Stdout io.Writer
	// Exit is called by os.exit, and should call Abort.
	Exit func(L *lua.LState, status int)
	// Loaded, if it is set, is called after a chunk has been compiled into Assignments, and before it runs.
	Loaded func()
	// Folders are where require looks before package.path, which cannot name one that has a ";" or a "?".
	Folders []string
}

// Record is the Value of a userdata whose fields are read without a call of its __index.
type Record interface {
	// Field raises no error, and runs no Lua.
	Field(name string) lua.LValue
}

// VM is one Lua state. Only Interrupt may be called from another goroutine.
type VM struct {
	L *lua.LState
	// Assignments knows which variables never change.
	Assignments *compile.Assignments

	options   Options
	interrupt atomic.Pointer[error]
	locals    compile.Locals // of LoadLine
	next      *lua.LFunction
	bloated   map[*table]struct{}
	resumes   int
	scratch   []byte // see takeScratch
}

// New returns a VM with Lua's standard library, printf, hex and bit. It fails if the program was built with a
// gopher-lua whose private structs are not those of layout.go.
func New(options Options) (*VM, error) {
	if err := layoutError(); err != nil {
		return nil, err
	}
	L := lua.NewState(lua.Options{
		CallStackSize:    maxCalls,
		RegistrySize:     1024,
		RegistryGrowStep: 1024,
		RegistryMaxSize:  maxValues,
	})
	L.Options.CallStackSize, L.Options.RegistrySize = maxCoroutineCalls, 128 // for NewThread
	v := &VM{L: L, options: options, locals: compile.Locals{}, bloated: map[*table]struct{}{}}
	v.Assignments = compile.NewAssignments(L.Env)
	v.adopt(L)
	v.openBase()
	v.openLoad()
	v.openCoroutine()
	v.openString()
	v.openTable()
	v.openMath()
	v.openBit()
	v.openIO()
	v.openOS()
	return v, nil
}

// adopt makes a thread run on this package's main loop.
func (v *VM) adopt(L *lua.LState) {
	t := threadOf(L)
	t.mainLoop, t.hasErrorFunc = v.execute, true
	L.Panic = func(L *lua.LState) { throw(L.Get(-1)) }
}

// Close releases the state.
func (v *VM) Close() { v.L.Close() }

// Call calls fn and returns its results. The error is an *Error, or the one given
// to Abort or Interrupt: a builtin that gets such a one passes it on with Abort.
// Builtins may use Call at any depth. Without results it allocates nothing.
func (v *VM) Call(fn *lua.LFunction, args ...lua.LValue) ([]lua.LValue, error) {
	L, t := v.L, threadOf(v.L)
	start := t.mark(t.reg.top)
	failure := try(L, func() {
		L.Push(fn)
		for _, arg := range args {
			L.Push(arg)
		}
		L.Call(len(args), lua.MultRet)
	})
	if failure != nil {
		err := failure.Cause
		if err == nil {
			err = uncaught(L, failure.Object, start)
		}
		t.unwind(start)
		return nil, err
	}
	var results []lua.LValue
	if t.reg.top > start.top {
		results = slices.Clone(t.reg.array[start.top:t.reg.top])
	}
	t.reg.top = start.top
	return results, nil
}

// Abort unwinds to the nearest Call, which returns err. No pcall, xpcall or
// coroutine.resume stops it. It does not return.
func Abort(_ *lua.LState, err error) {
	panic(&lua.ApiError{Object: lua.LString(err.Error()), Cause: err})
}

// Interrupt aborts running Lua code with err, at its next call or turn of a loop.
// If none runs, the request waits for some; a nil err withdraws it. Interrupt
// does not block, and does not wake a builtin that does.
func (v *VM) Interrupt(err error) {
	if err == nil {
		v.interrupt.Store(nil)
	} else {
		v.interrupt.Store(&err)
	}
}

// TakeInterrupt withdraws and returns the request that no Lua code has met yet, or nil.
func (v *VM) TakeInterrupt() error {
	if v.interrupt.Load() == nil { // which is far cheaper than a swap
		return nil
	}
	if err := v.interrupt.Swap(nil); err != nil {
		return *err
	}
	return nil
}

func (v *VM) poll(L *lua.LState) {
	if v.interrupt.Load() != nil {
		v.deliver(L)
	}
}

func (v *VM) deliver(L *lua.LState) {
	if err := v.interrupt.Swap(nil); err != nil {
		Abort(L, *err)
	}
}

// takeScratch lends out an empty buffer. Storing it back in v.scratch is optional.
func (v *VM) takeScratch() []byte {
	buffer := v.scratch[:0]
	v.scratch = nil
	return buffer
}
