package vm

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"reflect"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// These types repeat the leading fields of gopher-lua's own, under the same
// names, to reach the ones that it does not export. This is the only file that
// uses unsafe, and layout_check.go refuses a gopher-lua that moves a field.

// thread is lua.LState.
type thread struct {
	G       *lua.Global
	Parent  *lua.LState
	Env     *lua.LTable
	Panic   func(*lua.LState)
	Dead    bool
	Options lua.Options
	_       int32
	reg     *registers
	stack   struct { // an interface that holds a *callStack
		_ unsafe.Pointer
		*callStack
	}
	_            unsafe.Pointer
	currentFrame *frame
	_            bool
	uvcache      *upvalue // the open upvalues, highest register first
	hasErrorFunc bool     // while false, any error closes every open upvalue
	mainLoop     func(*lua.LState, *frame)
}

// registers is the stack of values. Growing it keeps only what is below top.
type registers struct {
	array []lua.LValue
	top   int
}

type callStack struct {
	array []frame
	sp    int
}

type frame struct {
	Idx        int
	Fn         *lua.LFunction
	Parent     *frame
	Pc         int
	Base       int // where the function is; its arguments follow
	LocalBase  int // where register 0 is
	ReturnBase int
	NArgs      int
	NRet       int
	TailCall   int
}

// upvalue is lua.Upvalue.
type upvalue struct {
	next  *upvalue
	reg   *registers
	index int
}

// table is lua.LTable. keys lists, in order of arrival, the keys that dict and
// strdict hold or once held, and k2i gives their places in it.
type table struct {
	Metatable lua.LValue
	array     []lua.LValue
	dict      map[lua.LValue]lua.LValue
	strdict   map[string]lua.LValue
	keys      []lua.LValue
	k2i       map[lua.LValue]int
}

// file is the Value of a file's userdata.
type file struct {
	fp     *os.File
	pp     *exec.Cmd
	writer io.Writer
	reader *bufio.Reader
	stdout io.ReadCloser
	closed bool
}

func threadOf(L *lua.LState) *thread { return (*thread)(unsafe.Pointer(L)) }

func tableOf(t *lua.LTable) *table { return (*table)(unsafe.Pointer(t)) }

func upvalueOf(u *lua.Upvalue) *upvalue { return (*upvalue)(unsafe.Pointer(u)) }

func (u *upvalue) public() *lua.Upvalue { return (*lua.Upvalue)(unsafe.Pointer(u)) }

// fileOf must be given a userdata that gopher-lua's io library accepts.
func fileOf(handle *lua.LUserData) *file {
	return (*file)(reflect.ValueOf(handle.Value).UnsafePointer())
}
