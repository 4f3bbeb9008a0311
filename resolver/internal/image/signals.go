package image

import (
	"regexp"
	"slices"
	"strings"

	"probescript/resolver/internal/object"
)

// MayDisturbCalls reports whether the file has the means for a signal's handler to unwind a call that it interrupts, or
// to run on another stack; or to bring in code that is not known, and may do either.
func (img *Image) MayDisturbCalls() bool { return img.disturbs() }

func (img *Image) findDisturbance() bool {
	isStatic := img.Interp == "" && !img.IsLibrary()
	names := importsOf(img.Relocations())
	for i := 0; !img.IsLibrary() && i < len(img.Symbols()); i++ { // it may have its own copy of libc
		names = append(names, img.Symbols()[i].Name)
	}
	return isStatic && len(img.Symbols()) == 0 || disturbs(names)
}

// LibraryMayDisturbCalls is MayDisturbCalls for a library that need not be read any further.
func LibraryMayDisturbCalls(library *object.File) bool {
	relocations, err := library.Relocations()
	return err != nil || disturbs(importsOf(relocations))
}

func importsOf(relocations []object.Relocation) (names []string) {
	for _, r := range relocations {
		if r.Symbol != "" {
			names = append(names, r.Symbol)
		}
	}
	return names
}

// loaders are the functions of the C library by which a process gains code that others wrote: they load it, start another
// program that may run this one with LD_PRELOAD, or load the modules of NSS.
var loaders = strings.Fields(`dlopen dlmopen dlsym dlvsym
	execl execle execlp execv execve execveat execvp execvpe fexecve posix_spawn posix_spawnp system popen wordexp
	getaddrinfo getaddrinfo_a getnameinfo initgroups getgrouplist getlogin getlogin_r glob glob64 innetgr`)

// nssLookup matches the rest of those that go through NSS.
var nssLookup = regexp.MustCompile(`^get(pw|gr|sp|sg|host|net|serv|proto|rpc|alias)(ent|nam|uid|gid|by|grent)`)

// disturbs judges a file by the symbols that it uses.
func disturbs(symbols []string) bool {
	uses := func(names ...string) bool {
		return slices.ContainsFunc(symbols, func(symbol string) bool { return slices.Contains(names, symbol) })
	}
	handlesSignals := func() bool {
		return uses("sigaction", "signal", "__sysv_signal", "sysv_signal", "bsd_signal", "sigset")
	}
	return uses(loaders...) || slices.ContainsFunc(symbols, nssLookup.MatchString) ||
		uses("sigaltstack", "swapcontext", "setcontext", "makecontext", "backtrace", "_Unwind_Backtrace", "unw_backtrace",
			"_ULx86_64_step", "_Ux86_64_step", "unw_step", "pthread_setcanceltype", "runtime.sigaltstack") ||
		handlesSignals() && uses("__cxa_throw", "_Unwind_RaiseException", "pthread_exit", "thrd_exit",
			"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk",
			"mmap", "mmap64", "mprotect", "pkey_mprotect", "shmat") // with these it can generate a handler
}
