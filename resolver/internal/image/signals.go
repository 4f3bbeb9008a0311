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
	return isStatic && len(img.Symbols()) == 0 || disturbs(func(names ...string) bool {
		return slices.ContainsFunc(names, img.Imports) ||
			!img.IsLibrary() && slices.ContainsFunc(img.Symbols(), func(s object.Symbol) bool { return slices.Contains(names, s.Name) })
	})
}

// LibraryMayDisturbCalls is MayDisturbCalls for a library that need not be read any further.
func LibraryMayDisturbCalls(library *object.File) bool {
	relocations, err := library.Relocations()
	return err != nil || disturbs(func(names ...string) bool {
		return slices.ContainsFunc(relocations, func(r object.Relocation) bool { return slices.Contains(names, r.Symbol) })
	})
}

func disturbs(uses func(names ...string) bool) bool {
	handlesSignals := func() bool {
		return uses("sigaction", "signal", "__sysv_signal", "sysv_signal", "bsd_signal", "sigset")
	}
	return uses("sigaltstack", "swapcontext", "setcontext", "makecontext", "backtrace", "_Unwind_Backtrace", "unw_backtrace",
		"_ULx86_64_step", "_Ux86_64_step", "unw_step", "pthread_setcanceltype", "runtime.sigaltstack") ||
		handlesSignals() && uses("__cxa_throw", "_Unwind_RaiseException", "pthread_exit", "thrd_exit",
			"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk")
}
