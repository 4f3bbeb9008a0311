package lua

import (
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/lua/internal/vm"
	"probescript/runtime"
)

// callbackError is an error of a handler, a timer or an on_exit function.
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

// blame turns the error of a call of fn into a callbackError that has a place.
func blame(fn *lua.LFunction, err error) error {
	if !isFailure(err) {
		return err
	}
	if errors.Is(err, errStuck) && !fn.IsG {
		err = fmt.Errorf("%s:%d: this function %w", fn.Proto.SourceName, fn.Proto.LineDefined, err)
	}
	return callbackError{err}
}

// placed puts a place before an error of the trace: the line that made the probe at fault, or else the one given.
func (s *session) placed(place string, err error) error {
	if refusal := (*runtime.ProbeError)(nil); errors.As(err, &refusal) {
		if p := s.attached[refusal.Probe]; p != nil {
			delete(s.attached, refusal.Probe)
			place = p.place
		}
	}
	return fmt.Errorf("%s %w", place, err)
}

// Report prints an error. It leaves out a traceback that would only repeat a line of the script's body.
func (s *session) Report(err error) {
	var failure *vm.Error
	if !errors.As(err, &failure) {
		s.out.SayLines(render.Error(err))
		return
	}
	s.out.SayLines(err.Error()) // a script may lay out its own, and the builtins have escaped theirs
	luaFrames := strings.Count(failure.Traceback, "\n\t") - strings.Count(failure.Traceback, "\n\t[")
	if failure.Traceback != "" && (luaFrames > 1 || errors.As(err, new(callbackError))) {
		s.out.SayLines(failure.Traceback)
	}
}
