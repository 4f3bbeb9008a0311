package lua

import (
	"math"
	"path/filepath"
	"slices"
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

// exit([status])
func exit(a args) int {
	status := 0.0
	if a.given(1) {
		status = a.number(1, "exit status")
	}
	if status != math.Trunc(status) || status < 0 || status > math.MaxUint8 {
		a.refuse(1, "a status is a whole number from 0 to 255")
	}
	vm.Abort(a.LState, exitRequest(status))
	return 0
}

// argTable returns the global arg: the script's arguments, with its name at index 0.
func argTable(L *lua.LState, config Config) *lua.LTable {
	arg := L.NewTable()
	for _, word := range config.Args {
		arg.Append(lua.LString(word))
	}
	if config.Script != nil {
		arg.RawSetH(lua.LNumber(0), lua.LString(config.Script.Name))
	}
	return arg
}

// moduleFolders returns where require looks first: the script's folder and, if the script is a link, that of its target.
func moduleFolders(script *Script) []string {
	if script == nil || script.Path == "" {
		return nil
	}
	file, err := filepath.EvalSymlinks(script.Path)
	if err != nil {
		file = script.Path
	}
	return slices.Compact([]string{filepath.Dir(script.Path), filepath.Dir(file)})
}
