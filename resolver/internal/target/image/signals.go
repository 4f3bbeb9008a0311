package image

import (
	"regexp"
	"slices"
	"strings"

	"probescript/resolver/internal/format/elffile"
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
func LibraryMayDisturbCalls(library *elffile.File) bool {
	relocations, err := library.Relocations()
	return err != nil || disturbs(importsOf(relocations))
}

func importsOf(relocations []elffile.Relocation) (names []string) {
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

// handlers are the functions that install a signal's handler, which may do anything in any file. With them are those that
// unwind or switch stacks, for a handler that is installed by a system call of the program's own.
var handlers = strings.Fields(`sigaction __sigaction signal ssignal __sysv_signal sysv_signal bsd_signal sigset sigvec
	pthread_setcanceltype sigaltstack runtime.sigaltstack swapcontext setcontext makecontext
	backtrace _Unwind_Backtrace unw_backtrace _ULx86_64_step _Ux86_64_step unw_step`)

// disturbs judges a file by the symbols that it uses.
func disturbs(symbols []string) bool {
	return slices.ContainsFunc(symbols, func(symbol string) bool {
		return slices.Contains(handlers, symbol) || slices.Contains(loaders, symbol) || nssLookup.MatchString(symbol)
	})
}
