package lua

import (
	"math"
	"path/filepath"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/vm"
)

// builtin is a function for scripts.
type builtin struct {
	name string
	most int // arguments
	call func(args) int
}

// many is the limit of a builtin that takes, or ignores, any number of arguments.
const many = math.MaxInt32 - 1

// install adds probescript's globals to those of the VM.
func (s *session) install() {
	L := s.vm.L
	s.define(L.G.Global,
		builtin{"resolve", 3, s.resolve},
		builtin{"attach", 1, s.attach},
		builtin{"on_event", 2, s.onEvent},
		builtin{"probe", 4, s.probe},
		builtin{"probes", 0, s.listProbes},
		builtin{"run", many, s.run},
		builtin{"wait", 1, s.wait},
		builtin{"every", 2, s.every},
		builtin{"after", 2, s.after},
		builtin{"on_exit", 1, s.onExit},
		builtin{"exit", 1, exit},
		builtin{"check_args", 2, checkArgs(s.out)},
		builtin{"list", 1, s.explore("list")},
		builtin{"lines", 1, s.explore("lines")},
		builtin{"vars", 1, s.explore("vars")},
		builtin{"ptype", 1, s.explore("ptype")},
		builtin{"help", 1, s.console.help},
		builtin{"why", many, s.why},
		builtin{"texts", 1, texts},
		builtin{"escape", 1, escape},
		builtin{"demangle", 1, demangleName},
		builtin{"json", many, s.json},
	)
	s.eventMeta = s.define(L.NewTable(),
		builtin{"__index", many, eventIndex},
		builtin{"__newindex", many, eventAssign},
		builtin{"__pairs", many, s.eventPairs},
		builtin{"__tostring", many, s.eventToString},
	)
	s.probeMeta = s.define(L.NewTable(), builtin{"__tostring", many, s.probeToString})
	s.probeMeta.RawSetString("__index", s.define(L.NewTable(),
		builtin{"detach", 1, s.probeDetach},
		builtin{"stats", 1, s.probeStats},
		builtin{"sites", 1, s.probeSites},
		builtin{"unseen", 1, s.probeUnseen},
		builtin{"report", 1, probeReport},
	))
	s.tableToString = s.function(builtin{"__tostring", many, s.tracedToString})
	s.installAggregations()
	s.extendLibrary()

	arg := L.NewTable()
	for _, word := range s.config.Args {
		arg.Append(lua.LString(word))
	}
	L.SetGlobal("arg", arg)
	if script := s.config.Script; script != nil {
		arg.RawSetH(lua.LNumber(0), lua.LString(script.Name))
	}
}

// beside returns a script's folder and, if the script is a link, that of its file.
func beside(script *Script) []string {
	if script == nil || script.Path == "" {
		return nil
	}
	file, err := filepath.EvalSymlinks(script.Path)
	if err != nil {
		file = script.Path
	}
	return slices.Compact([]string{filepath.Dir(script.Path), filepath.Dir(file)})
}

func (s *session) define(table *lua.LTable, builtins ...builtin) *lua.LTable {
	for _, b := range builtins {
		table.RawSetString(b.name, s.function(b))
	}
	return table
}

func (s *session) function(b builtin) *lua.LFunction {
	return s.vm.L.NewFunction(func(L *lua.LState) int {
		a := args{L, b.name, s.config.Script}
		a.atMost(b.most)
		return b.call(a)
	})
}

// extendLibrary teaches Lua's own functions about events, and about the buffered output.
func (s *session) extendLibrary() {
	L := s.vm.L
	const pass = -1
	// before gives first the calls of a library function. Unless it returns pass, it takes that function's place.
	before := func(library lua.LValue, name string, first func(args) int) {
		fn := L.GetField(library, name).(*lua.LFunction)
		original := fn.GFunction
		fn.GFunction = func(L *lua.LState) int {
			if results := first(args{L, name, s.config.Script}); results != pass {
				return results
			}
			return original(L)
		}
	}
	before(L.G.Global, "print", func(a args) int {
		if e, ok := held[*event](a.Get(1)); ok && a.GetTop() == 1 {
			s.owners[e.Probe()].reports = true
			s.printEvent(e.Event)
			return 0
		}
		if g, ok := held[*aggregation](a.Get(1)); ok && a.GetTop() == 1 {
			s.printAggregation(g.read())
			return 0
		}
		return pass
	})

	io := L.GetGlobal("io")
	before(io, "read", func(args) int {
		s.out.Flush() // the question that it reads the answer to
		return pass
	})
	stderr := L.GetField(io, "stderr")
	before(stderr, "write", func(a args) int {
		if a.Get(1) != stderr { // all files share their methods
			return pass
		}
		var text []byte
		for i := 2; i <= a.GetTop(); i++ {
			text = append(text, a.word(i)...)
		}
		s.out.Message(text)
		return a.give(lua.LTrue)
	})
}

// on_exit(f)
func (s *session) onExit(a args) int {
	s.exitHooks = append(s.exitHooks, a.function(1))
	s.audit.expire()
	return 0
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
