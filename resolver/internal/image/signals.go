package image

import (
	"slices"

	"probescript/resolver/internal/object"
)

// MayDisturbCalls reports whether the file has the means for a signal's handler to unwind a call that it interrupts, or
// to run on another stack.
func (img *Image) MayDisturbCalls() bool { return img.disturbs() }

func (img *Image) findDisturbance() bool {
	isStatic := img.Interp == "" && !img.IsLibrary()
	uses := func(names ...string) bool {
		return slices.ContainsFunc(names, img.Imports) ||
			!img.IsLibrary() && slices.ContainsFunc(img.Symbols(), func(s object.Symbol) bool { return slices.Contains(names, s.Name) })
	}
	return isStatic && len(img.Symbols()) == 0 ||
		uses("sigaltstack", "swapcontext", "setcontext", "backtrace", "_Unwind_Backtrace", "unw_backtrace", "pthread_setcanceltype", "runtime.sigaltstack") ||
		uses("sigaction", "signal") && uses("__cxa_throw", "_Unwind_RaiseException", "pthread_exit")
}
