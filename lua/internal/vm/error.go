package vm

import (
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Error is a Lua error that nothing caught.
type Error struct {
	// Message starts with "name:line:", unless the script raised it without.
	Message string
	// Traceback is "stack traceback:" and then a line for each call.
	Traceback string
}

func (e *Error) Error() string { return e.Message }

// throw raises a value as a Lua error.
func throw(value lua.LValue) { panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: value}) }

// try runs body. After an error L's frames stay as they were when it was raised.
// Only an Abort gives a Cause. A panic in a builtin becomes a Lua error.
func try(L *lua.LState, body func()) (failure *lua.ApiError) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case *lua.ApiError:
			failure = raised
		default:
			message := fmt.Sprintf("%sinternal error: %v", nearestPosition(L), raised)
			failure = &lua.ApiError{Object: lua.LString(message)}
		}
	}()
	body()
	return nil
}

// mark is a state of a thread to go back to.
type mark struct {
	frame      *frame
	depth, top int
}

func (t *thread) mark(top int) mark { return mark{t.currentFrame, t.stack.sp, top} }

func (t *thread) unwind(to mark) {
	t.closeUpvalues(to.top)
	t.currentFrame, t.stack.sp, t.reg.top = to.frame, to.depth, to.top
}

// makeRoom drops the innermost frames of a full stack, so that a handler can run.
func (t *thread) makeRoom(floor mark) {
	const room = 40
	for t.stack.sp > max(floor.depth, len(t.stack.array)-room) {
		t.pop()
	}
}

func uncaught(L *lua.LState, value lua.LValue, start mark) *Error {
	e := &Error{Traceback: traceback(threadOf(L).currentFrame)}
	if text, ok := toText(value); ok {
		e.Message = text
		return e
	}
	e.Message = fmt.Sprintf("%serror object is a %s value", nearestPosition(L), value.Type())
	if !isNil(L.GetMetaField(value, "__tostring")) {
		threadOf(L).makeRoom(start)
		_ = try(L, func() { e.Message = ToString(L, value) }) // the plain message serves if this fails
	}
	return e
}

// position returns "name:line: " for a Lua function's frame, and "" for any other.
func (f *frame) position() string {
	if f == nil || f.Fn.IsG {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", f.Fn.Proto.SourceName, f.Fn.Proto.DbgSourcePositions[max(f.Pc-1, 0)])
}

func nearestPosition(L *lua.LState) string {
	f := threadOf(L).currentFrame
	for f != nil && f.Fn.IsG {
		f = f.Parent
	}
	return f.position()
}

// up returns the frame so many levels out, or nil if a tail call replaced it.
func (f *frame) up(levels int) *frame {
	for ; f != nil && levels > 0; f = f.Parent {
		levels -= 1 + f.TailCall
	}
	if levels < 0 {
		return nil
	}
	return f
}

// name returns what the caller called the function, or "?".
func (f *frame) name() string {
	if caller := f.Parent; caller != nil && !caller.Fn.IsG && f.TailCall == 0 {
		for _, call := range caller.Fn.Proto.DbgCalls {
			if call.Pc == caller.Pc-1 {
				return call.Name
			}
		}
	}
	return "?"
}

func traceback(f *frame) string {
	const shownAtEachEnd = 10
	var frames []*frame
	for ; f != nil; f = f.Parent {
		frames = append(frames, f)
	}
	if len(frames) > 2*shownAtEachEnd+1 {
		frames = slices.Replace(frames, shownAtEachEnd, len(frames)-shownAtEachEnd, nil)
	}
	lines := []string{"stack traceback:"}
	for _, f := range frames {
		lines = append(lines, f.tracebackLine())
	}
	return strings.Join(lines, "\n\t")
}

func (f *frame) tracebackLine() string {
	if f == nil {
		return "..."
	}
	switch name := f.name(); {
	case f.Fn.IsG:
		return fmt.Sprintf("[builtin]: in function '%s'", name)
	case f.Fn.Proto.LineDefined == 0:
		return f.position() + "in main chunk"
	case name != "?":
		return fmt.Sprintf("%sin function '%s'", f.position(), name)
	}
	return fmt.Sprintf("%sin function <%s:%d>", f.position(), f.Fn.Proto.SourceName, f.Fn.Proto.LineDefined)
}
