package vm

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/priority"
)

// files corrects gopher-lua's io library, and keeps its handles, read and seek.
type files struct {
	vm     *VM
	stdout *lua.LUserData
	// gopher-lua's own functions.
	input, output, close lua.LValue
}

func (v *VM) openIO() {
	library, methods := v.library("io"), v.L.GetTypeMetatable("FILE*").(*lua.LTable)
	fs := &files{
		vm:     v,
		stdout: library.RawGetString("stdout").(*lua.LUserData),
		input:  library.RawGetString("input"),
		output: library.RawGetString("output"),
		close:  methods.RawGetString("close"),
	}
	fileOf(fs.stdout).writer = v.options.Stdout
	v.define("_G", map[string]lua.LGFunction{
		"print":  v.print,
		"printf": func(L *lua.LState) int { return v.emit(appendFormat(L, v.takeScratch(), true)) },
	})
	v.define("io", map[string]lua.LGFunction{
		"open":   fs.open,
		"popen":  fs.popen,
		"lines":  fs.linesOfPath,
		"output": fs.setOutput,
		"write":  func(L *lua.LState) int { return fs.write(L, apply(L, fs.output).(*lua.LUserData), 1) },
		"flush":  func(L *lua.LState) int { return fs.flushFile(L, apply(L, fs.output).(*lua.LUserData)) },
		"close": func(L *lua.LState) int {
			if L.GetTop() == 0 {
				L.Push(apply(L, fs.output))
			}
			return fs.closeFile(L, fs.check(L))
		},
	})
	v.L.SetFuncs(methods, map[string]lua.LGFunction{
		"write": func(L *lua.LState) int { return fs.write(L, fs.check(L), 2) },
		"flush": func(L *lua.LState) int { return fs.flushFile(L, fs.check(L)) },
		"close": func(L *lua.LState) int { return fs.closeFile(L, fs.check(L)) },
		"lines": func(L *lua.LState) int { return fs.lines(L, fs.check(L), false) },
		// Writes reach a file at once, and Stdout when the host flushes it.
		"setvbuf": func(L *lua.LState) int { return results(L, lua.LTrue) },
	})
}

func (v *VM) print(L *lua.LState) int {
	out := v.takeScratch()
	for n := 1; n <= L.GetTop(); n++ {
		if n > 1 {
			out = append(out, '\t')
		}
		var ok bool
		if out, ok = appendText(out, L.Get(n)); !ok {
			out = append(out, ToString(L, L.Get(n))...)
		}
	}
	return v.emit(append(out, '\n'))
}

// emit ends print or printf. Neither reports a failed write: the host, which
// owns Stdout, sees that.
func (v *VM) emit(text []byte) int {
	_, _ = v.options.Stdout.Write(text)
	v.scratch = text
	return 0
}

func (v *VM) flushStdout() error {
	if buffered, ok := v.options.Stdout.(interface{ Flush() error }); ok {
		return buffered.Flush()
	}
	return nil
}

// outcome returns true, or nil with a message and an errno (manual §5.7).
func outcome(L *lua.LState, err error) int {
	if err == nil {
		return results(L, lua.LTrue)
	}
	var errno syscall.Errno
	errors.As(err, &errno)
	return results(L, lua.LNil, lua.LString(errorText(err)), Uint(uint64(errno)))
}

func errorText(err error) string {
	if failure := (*os.PathError)(nil); errors.As(err, &failure) {
		reason := failure.Err.Error()
		return failure.Path + ": " + strings.ToUpper(reason[:1]) + reason[1:]
	}
	return err.Error()
}

func (fs *files) check(L *lua.LState) *lua.LUserData {
	handle, ok := L.Get(1).(*lua.LUserData)
	if !ok || reflect.TypeOf(handle.Value) != reflect.TypeOf(fs.stdout.Value) {
		argTypeError(L, 1, "FILE*")
	}
	if fileOf(handle).closed {
		L.RaiseError("attempt to use a closed file")
	}
	return handle
}

func (fs *files) newHandle(f file) *lua.LUserData {
	handle := *fs.stdout
	handle.Value = reflect.New(reflect.TypeOf(fs.stdout.Value).Elem()).Interface()
	*fileOf(&handle) = f
	return &handle
}

var openFlags = map[string]int{
	"r": os.O_RDONLY, "w": os.O_WRONLY | os.O_CREATE | os.O_TRUNC, "a": os.O_WRONLY | os.O_CREATE | os.O_APPEND,
	"r+": os.O_RDWR, "w+": os.O_RDWR | os.O_CREATE | os.O_TRUNC, "a+": os.O_RDWR | os.O_CREATE | os.O_APPEND,
}

func (fs *files) openPath(path string, flags int) (*lua.LUserData, error) {
	opened, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return nil, err
	}
	f := file{fp: opened}
	if flags != os.O_RDONLY {
		f.writer = opened
	}
	if flags&os.O_WRONLY == 0 {
		f.reader = bufio.NewReader(opened)
	}
	return fs.newHandle(f), nil
}

// mustOpen opens the path that is the first argument, or raises an error.
func (fs *files) mustOpen(L *lua.LState, mode string) *lua.LUserData {
	handle, err := fs.openPath(checkString(L, 1), openFlags[mode])
	if err != nil {
		argError(L, 1, errorText(err))
	}
	return handle
}

func (fs *files) open(L *lua.LState) int {
	flags, ok := openFlags[strings.Replace(optString(L, 2, "r"), "b", "", 1)]
	if !ok {
		argError(L, 2, "invalid mode")
	}
	handle, err := fs.openPath(checkString(L, 1), flags)
	if err != nil {
		return outcome(L, err)
	}
	return results(L, handle)
}

func (fs *files) popen(L *lua.LState) int {
	f := file{pp: fs.vm.shell(checkString(L, 1))}
	var err error
	switch optString(L, 2, "r") {
	case "r":
		f.pp.Stdout = nil
		f.stdout, err = f.pp.StdoutPipe()
		f.reader = bufio.NewReader(f.stdout)
	case "w":
		f.pp.Stdin = nil
		f.writer, err = f.pp.StdinPipe()
	default:
		argError(L, 2, "invalid mode")
	}
	if err == nil {
		err = start(f.pp)
	}
	if err != nil {
		return outcome(L, err)
	}
	return results(L, fs.newHandle(f))
}

// shell prepares a command whose output will follow what the script has printed.
func (v *VM) shell(command string) *exec.Cmd {
	_ = v.flushStdout() // see emit
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func start(cmd *exec.Cmd) (err error) {
	priority.Usual(func() { err = cmd.Start() })
	return err
}

func (fs *files) setOutput(L *lua.LState) int {
	switch target := L.Get(1); {
	case isNil(target):
		return results(L, apply(L, fs.output))
	case isText(target):
		return results(L, apply(L, fs.output, fs.mustOpen(L, "w")))
	}
	return results(L, apply(L, fs.output, fs.check(L)))
}

// write writes the arguments from first on.
func (fs *files) write(L *lua.LState, handle *lua.LUserData, first int) int {
	out := fs.vm.takeScratch()
	for n := first; n <= L.GetTop(); n++ {
		var ok bool
		if out, ok = appendText(out, L.Get(n)); !ok {
			argTypeError(L, n, "string")
		}
	}
	fs.vm.scratch = out
	f := fileOf(handle)
	if f.writer == nil || f.closed {
		return outcome(L, syscall.EBADF)
	}
	if f.reader != nil && f.reader.Buffered() > 0 { // go back to where the script has read to
		if _, err := f.fp.Seek(-int64(f.reader.Buffered()), io.SeekCurrent); err == nil {
			f.reader.Reset(f.fp)
		}
	}
	_, err := f.writer.Write(out)
	return outcome(L, err)
}

func (fs *files) flushFile(L *lua.LState, handle *lua.LUserData) int {
	if handle == fs.stdout {
		return outcome(L, fs.vm.flushStdout())
	}
	return outcome(L, nil)
}

// closeFile leaves the process's own three streams open.
func (fs *files) closeFile(L *lua.LState, handle *lua.LUserData) int {
	f := fileOf(handle)
	if f.fp == os.Stdin || f.fp == os.Stdout || f.fp == os.Stderr {
		return outcome(L, errors.New("cannot close standard file"))
	}
	if f.pp != nil && f.writer != nil {
		f.writer.(io.Closer).Close()
	}
	apply(L, fs.close, handle)
	return outcome(L, nil)
}

func (fs *files) linesOfPath(L *lua.LState) int {
	if isNil(L.Get(1)) {
		return fs.lines(L, apply(L, fs.input).(*lua.LUserData), false)
	}
	return fs.lines(L, fs.mustOpen(L, "r"), true)
}

func (fs *files) lines(L *lua.LState, handle *lua.LUserData, closeAtEnd bool) int {
	f := fileOf(handle)
	return results(L, L.NewFunction(func(L *lua.LState) int {
		if f.closed || f.reader == nil {
			L.RaiseError("file is not open for reading")
		}
		line, err := f.reader.ReadString('\n')
		switch {
		case line != "":
			return results(L, lua.LString(strings.TrimSuffix(line, "\n")))
		case !errors.Is(err, io.EOF):
			L.RaiseError("%s", errorText(err))
		case closeAtEnd:
			apply(L, fs.close, handle)
		}
		return 0
	}))
}
