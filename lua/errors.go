package lua

import (
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/lua/internal/output"
	"probescript/lua/internal/vm"
)

// exitRequest unwinds the script to end it with a status.
type exitRequest int

func (e exitRequest) Error() string { return fmt.Sprintf("exit(%d)", int(e)) }

var (
	// errInterrupted unwinds a script that asks for more events after a request to stop. It is not a failure.
	errInterrupted = errors.New("interrupted")
	// errStuck unwinds Lua that kept running after a request to stop.
	errStuck = errors.New("was still running, and has been stopped")
)

// isFailure tells a real error from nil and from those that only unwind the script.
func isFailure(err error) bool {
	return err != nil && !errors.Is(err, errInterrupted) && !errors.As(err, new(exitRequest))
}

// callbackError is an error of a handler, a timer or an on_exit function.
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

// asCallbackError wraps the failure of a call of fn. To errStuck, which has no line of its own, it adds that of fn.
func asCallbackError(fn *lua.LFunction, err error) error {
	if !isFailure(err) {
		return err
	}
	if errors.Is(err, errStuck) && !fn.IsG {
		err = fmt.Errorf("%s:%d: this function %w", fn.Proto.SourceName, fn.Proto.LineDefined, err)
	}
	return callbackError{err}
}

// printError prints an error. It leaves out a traceback that would only repeat a line of the script's body.
func printError(out *output.Streams, err error) {
	var failure *vm.Error
	if !errors.As(err, &failure) {
		out.SayLines(render.Error(err))
		return
	}
	out.SayLines(err.Error()) // a script may lay out its own message, and the builtins have escaped theirs
	luaFrames := strings.Count(failure.Traceback, "\n\t") - strings.Count(failure.Traceback, "\n\t[")
	if failure.Traceback != "" && (luaFrames > 1 || errors.As(err, new(callbackError))) {
		out.SayLines(failure.Traceback)
	}
}
