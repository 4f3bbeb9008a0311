package unwind

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/value"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/pclntab"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
)

// Frames returns the calls that are running at an instruction, innermost first. There is at least one.
func Frames(img *image.Image, at addr.Link) []value.Frame {
	if f, ok := goFunc(img, at); ok {
		if frames, _ := goFrames(f, at); len(frames) > 0 {
			return frames
		}
	}
	return nativeFrames(img, at)
}

// GoCallers is Callers for an inlined call in a stripped Go program.
func GoCallers(call *image.GoCall) []value.Frame {
	f, ok := goFunc(call.Fn.Image, call.Mark)
	if !ok {
		return nil
	}
	frames, _ := goFrames(f, call.Mark) // finding the call has checked its callers
	return frames
}

// goFrames leaves out the wrappers that the compiler generated, as Go's own tracebacks do.
func goFrames(f pclntab.Func, at addr.Link) ([]value.Frame, error) {
	calls, err := f.CallsAt(at)
	var frames []value.Frame
	for _, call := range calls {
		if !call.Wrapper {
			frames = append(frames, value.Frame{Func: call.Func, File: call.File, Line: call.Line})
		}
	}
	return frames, err
}

func nativeFrames(img *image.Image, at addr.Link) []value.Frame {
	fn := img.FuncAt(at)
	if fn == nil {
		return []value.Frame{{}}
	}
	scope := fn.DIE
	if scope.Valid() {
		for _, d := range slices.Backward(img.DWARF().ScopesAt(at)) {
			if d.Tag() == godwarf.TagInlinedSubroutine {
				scope = d
				break
			}
		}
	}
	row := fn.RowAt(at)
	return append([]value.Frame{{Func: name(fn, scope), File: row.File, Line: row.Line}}, Callers(fn, scope)...)
}

// Callers returns the frames of the calls that scope is inlined into, and of fn itself, innermost first. There are
// none if scope is not an inlined call.
func Callers(fn *image.Func, scope dwarf.DIE) []value.Frame {
	var frames []value.Frame
	for ; scope.Tag() == godwarf.TagInlinedSubroutine; scope = image.Caller(scope) {
		if !isSplitPart(scope) {
			frames = append(frames, value.Frame{Func: name(fn, image.Caller(scope)), File: scope.CallFile(), Line: scope.CallLine()})
		}
	}
	return frames
}

// isSplitPart reports whether an inlined call is a part that gcc split off a function and inlined back. The source
// makes no such call, so gcc gives it the position of the function's name.
func isSplitPart(call dwarf.DIE) bool {
	column, known := call.Own(godwarf.AttrCallColumn).Uint()
	declared, _ := call.Attr(godwarf.AttrDeclColumn).Uint()
	return known && column == declared && call.CallLine() == call.DeclLine() && image.Caller(call).Origin() == call.Origin()
}

// name returns the name of fn or of a call inlined into it, or "". A C library exports its functions under other
// names than its source gives them, and those are the ones that its users know.
func name(fn *image.Func, scope dwarf.DIE) string {
	inSource := image.SourceName(scope)
	if scope != fn.DIE || fn.Symbol == "" || inSource != "" && !scope.Unit().Language.IsC() && scope.Unit().Language != dwarf.LangAssembly {
		return inSource
	}
	return names.Source(fn.Symbol)
}
