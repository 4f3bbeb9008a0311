package lua

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/output"
	"probescript/lua/internal/vm"
)

// checkArgs returns the builtin check_args(usage, valid), with which a script answers --help and refuses bad arguments.
//
// It reads the global arg as the script has left it, so a script removes its own flags first. Only the first word is
// taken for a flag: a later one may be an expression.
func checkArgs(out *output.Streams) func(args) int {
	const badUsage = 2 // the command's own status for a bad command line
	return func(a args) int {
		usage := []byte(a.word(1))
		if a.GetTop() < 2 {
			a.expected(2, "condition")
		}
		var first, last string
		if words, ok := a.GetGlobal("arg").(*lua.LTable); ok && words.Len() > 0 {
			first, last = lua.LVAsString(words.RawGetInt(1)), lua.LVAsString(words.RawGetInt(words.Len()))
		}
		switch {
		case first == "--help" || last == "--help":
			_, _ = out.Write(usage) // the session reports a failed output at its end
			vm.Abort(a.LState, exitRequest(0))
		case !lua.LVAsBool(a.Get(2)) || strings.HasPrefix(first, "--"):
			out.Message(usage)
			vm.Abort(a.LState, exitRequest(badUsage))
		}
		return 0
	}
}
