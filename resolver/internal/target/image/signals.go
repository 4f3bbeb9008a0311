package image

import (
	"regexp"
	"slices"
	"strings"

	"probescript/resolver/internal/format/elffile"
)

// MayDisturbCalls reports whether the file could install a signal handler that unwinds the call which it interrupts, or
// that runs on another stack. It is also true if the file could load unknown code, which might do either.
func (img *Image) MayDisturbCalls() bool { return img.mayUnwindCalls() }

func (img *Image) findUnwinding() bool {
	isStatic := img.Interp == "" && !img.IsLibrary()
	names := importsOf(img.Relocations())
	for i := 0; !img.IsLibrary() && i < len(img.Symbols()); i++ { // it may have its own copy of libc
		names = append(names, img.Symbols()[i].Name)
	}
	return isStatic && len(img.Symbols()) == 0 || mayUnwindCalls(names)
}

// LibraryMayDisturbCalls is MayDisturbCalls for a library that need not be read any further.
func LibraryMayDisturbCalls(library *elffile.File) bool {
	relocations, err := library.Relocations()
	return err != nil || mayUnwindCalls(importsOf(relocations))
}

func importsOf(relocations []elffile.Relocation) (names []string) {
	for _, r := range relocations {
		if r.Symbol != "" {
			names = append(names, r.Symbol)
		}
	}
	return names
}

// loaders are the functions of the C library that bring unknown code into a process. They load a library, load the
// modules of NSS, or start another program that may run this one with LD_PRELOAD.
var loaders = strings.Fields(`dlopen dlmopen dlsym dlvsym
	execl execle execlp execv execve execveat execvp execvpe fexecve posix_spawn posix_spawnp system popen wordexp
	getaddrinfo getaddrinfo_a getnameinfo initgroups getgrouplist getlogin getlogin_r glob glob64 innetgr`)

// nssLookup matches the rest of those that go through NSS.
var nssLookup = regexp.MustCompile(`^get(pw|gr|sp|sg|host|net|serv|proto|rpc|alias)(ent|nam|uid|gid|by|grent)`)

// handlers are the functions that install a signal handler, which may then do anything. The list also has the functions
// that unwind or switch stacks, to catch a handler that is installed by a direct system call.
var handlers = strings.Fields(`sigaction __sigaction signal ssignal __sysv_signal sysv_signal bsd_signal sigset sigvec
	pthread_setcanceltype sigaltstack runtime.sigaltstack swapcontext setcontext makecontext
	backtrace _Unwind_Backtrace unw_backtrace _ULx86_64_step _Ux86_64_step unw_step`)

// mayUnwindCalls judges a file by the symbols that it uses.
func mayUnwindCalls(symbols []string) bool {
	return slices.ContainsFunc(symbols, func(symbol string) bool {
		return slices.Contains(handlers, symbol) || slices.Contains(loaders, symbol) || nssLookup.MatchString(symbol)
	})
}
