package vm

import (
	"errors"
	"os"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/luafile"
	"probescript/internal/render"
	"probescript/lua/internal/compile"
)

// Load compiles a chunk that the host will run once. Errors read "name:line: message".
func (v *VM) Load(name string, source []byte) (*lua.LFunction, error) {
	return v.load(compile.Chunk{Name: name, Source: source, Once: true})
}

// LoadLine compiles what was typed at a prompt, under the name "stdin". An
// expression returns its values, and later lines see the top-level locals.
func (v *VM) LoadLine(source string) (*lua.LFunction, error) {
	load := func(line string) (*lua.LFunction, error) {
		return v.load(compile.Chunk{Name: "stdin", Source: []byte(line), Locals: v.locals, Once: true})
	}
	fn, asExpression := load("return " + source)
	if asExpression == nil {
		return fn, nil
	}
	fn, err := load(source)
	if err != nil && IsIncomplete(asExpression) {
		return nil, asExpression
	}
	return fn, err
}

// Locals visits the top-level locals that LoadLine has kept, in no order.
func (v *VM) Locals(yield func(name string, value lua.LValue) bool) {
	for name, cell := range v.locals {
		if !yield(name, cell.Value()) {
			return
		}
	}
}

// IsIncomplete reports whether more lines may fix an error from Load or LoadLine.
func IsIncomplete(err error) bool {
	var failure *compile.Error
	return errors.As(err, &failure) && failure.Incomplete
}

func (v *VM) load(chunk compile.Chunk) (*lua.LFunction, error) {
	chunk.Name, chunk.Number, chunk.Assignments = render.Escape(chunk.Name), parseNumber, v.Assignments
	fn, err := chunk.Compile()
	if err != nil {
		return nil, err
	}
	fn.Env = v.L.Env
	if v.options.Loaded != nil {
		v.options.Loaded()
	}
	return fn, nil
}

func (v *VM) openLoad() {
	v.define("_G", map[string]lua.LGFunction{
		"load":       v.loadPieces,
		"loadstring": v.loadString,
		"loadfile": func(L *lua.LState) int {
			fn, err := v.loadFile(optString(L, 1, ""))
			return loaded(L, fn, err)
		},
		"dofile": func(L *lua.LState) int {
			fn, err := v.loadFile(optString(L, 1, ""))
			if err != nil {
				L.RaiseError("%v", err)
			}
			L.SetTop(0)
			L.Push(fn)
			L.Call(0, lua.MultRet)
			return L.GetTop()
		},
	})
	library := v.library("package")
	library.RawGetString("loaders").(*lua.LTable).RawSetInt(2, v.L.NewFunction(func(L *lua.LState) int {
		return results(L, v.findModule(L, checkString(L, 1), ToString(L, library.RawGetString("path"))))
	}))
	library.RawGetString("loaded").(*lua.LTable).RawSetString("package", library)
}

func loaded(L *lua.LState, fn *lua.LFunction, err error) int {
	if err != nil {
		return results(L, lua.LNil, lua.LString(err.Error()))
	}
	return results(L, fn)
}

// chunkName shortens the name given to load, as Lua 5.1 does for its messages.
func chunkName(name string) string {
	const maxShown = 43
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return name[1:]
	}
	shown, _, _ := strings.Cut(name[:min(len(name), maxShown)], "\n")
	if shown != name {
		shown += "..."
	}
	return `[string "` + shown + `"]`
}

func (v *VM) loadString(L *lua.LState) int {
	source := checkString(L, 1)
	fn, err := v.load(compile.Chunk{Name: chunkName(optString(L, 2, source)), Source: []byte(source)})
	return loaded(L, fn, err)
}

func (v *VM) loadPieces(L *lua.LState) int {
	checkType(L, 1, lua.LTFunction)
	var source []byte
	for {
		v.poll(L)
		piece := apply(L, L.Get(1))
		if isNil(piece) || piece == lua.LString("") {
			fn, err := v.load(compile.Chunk{Name: chunkName(optString(L, 2, "=(load)")), Source: source})
			return loaded(L, fn, err)
		}
		var ok bool
		if source, ok = appendText(source, piece); !ok {
			return loaded(L, nil, errors.New("reader function must return a string"))
		}
	}
}

// loadFile reads standard input when path is empty.
func (v *VM) loadFile(path string) (*lua.LFunction, error) {
	var source []byte
	var err error
	if path == "" {
		path = "stdin"
		source, err = luafile.Read(os.Stdin)
	} else {
		source, err = luafile.ReadPath(path)
	}
	if err != nil {
		return nil, errors.New("cannot " + render.Error(err))
	}
	return v.load(compile.Chunk{Name: path, Source: source})
}

// findModule returns a module's chunk, or else the list of the files tried.
func (v *VM) findModule(L *lua.LState, name, templates string) lua.LValue {
	var paths, tried []string
	stem := strings.ReplaceAll(name, ".", "/")
	for _, folder := range v.options.Folders {
		paths = append(paths, folder+"/"+stem+".lua", folder+"/"+stem+"/init.lua")
	}
	for template := range strings.SplitSeq(templates, ";") {
		paths = append(paths, strings.ReplaceAll(template, "?", stem))
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			tried = append(tried, "no file '"+render.Escape(path)+"'")
			continue
		}
		fn, err := v.loadFile(path)
		if err != nil {
			L.RaiseError("error loading module '%s': %v", name, err)
		}
		return fn
	}
	return lua.LString(strings.Join(tried, "\n\t"))
}
