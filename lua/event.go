package lua

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/value"
	"probescript/lua/internal/repl"
	"probescript/lua/internal/scalar"
	"probescript/resolver"
	"probescript/runtime"
)

// event is an event as a script holds it. It is one allocation, and decodes a value when that is read.
type event struct {
	*runtime.Event
	values *converter
	self   lua.LUserData
	// tables keeps the structs and lists that were read, by their index in Names, so that e.req == e.req.
	tables []lua.LValue
}

// eventFields are what every event has besides its captured values.
var eventFields = []string{"time", "pid", "tid", "comm", "cpu", "probe", "func", "file", "line"}

// field returns one of the eventFields. It is absent for any other name.
func field(e *runtime.Event, name string) value.Value {
	switch name {
	case "time":
		return unsigned(uint64(e.Time))
	case "pid":
		return signed(int64(e.PID))
	case "tid":
		return signed(int64(e.TID))
	case "comm":
		return text(e.Comm())
	case "cpu":
		return signed(int64(e.CPU))
	}
	return siteField(e.Probe(), e.Site(), name)
}

// siteField is field for the fields that are the same in all the events of a site.
func siteField(p *runtime.Probe, site *resolver.Site, name string) value.Value {
	switch name {
	case "probe":
		return text(p.Name)
	case "func":
		return textOrNil(site.Func)
	case "file":
		return textOrNil(site.File)
	case "line":
		return lineOrNil(site.Line)
	}
	return value.Value{}
}

// eventWrapper makes the Lua values of events.
type eventWrapper struct {
	bind   binder
	values *converter
	meta   *lua.LTable

	// These are reused, so that a handler that does not keep its event costs no allocation.
	borrowed event
	argument [1]lua.LValue
}

func (w *eventWrapper) init(bind binder, values *converter) {
	w.bind, w.values = bind, values
	w.meta = bind.define(bind.L.NewTable(),
		builtin{"__index", many, eventIndex},
		builtin{"__newindex", many, eventAssign},
		builtin{"__pairs", many, w.pairs},
		builtin{"__tostring", many, eventToString},
	)
}

// arguments returns the arguments of an event's handler. They are valid until the next call, and so is the event itself
// if its probe Borrows.
func (w *eventWrapper) arguments(from *runtime.Event) []lua.LValue {
	e := &w.borrowed
	if !from.Probe().Borrows {
		e = new(event)
	}
	e.Event, e.tables = from, nil
	if e.values == nil {
		e.values, e.self = w.values, lua.LUserData{Value: e, Env: w.bind.L.Env, Metatable: w.meta}
	}
	w.argument[0] = &e.self
	return w.argument[:]
}

// Field implements vm.Record.
func (e *event) Field(name string) lua.LValue {
	if i := slices.Index(e.Names(), name); i >= 0 {
		return e.captured(i)
	}
	return scalar.ToLua(field(e.Event, name))
}

// captured returns the value that is named Names()[i].
func (e *event) captured(i int) lua.LValue {
	if e.tables != nil && e.tables[i] != nil {
		return e.tables[i]
	}
	value := e.values.toLua(e.Compact(i))
	if _, ok := value.(*lua.LTable); ok {
		if e.tables == nil {
			e.tables = make([]lua.LValue, len(e.Names()))
		}
		e.tables[i] = value
	}
	return value
}

// fieldsOfEvent returns all the fields of a value that is an event, for the prompt. It returns nil for any other value.
func fieldsOfEvent(v lua.LValue) map[string]repl.Lazy {
	e, ok := held[*event](v)
	if !ok {
		return nil
	}
	fields := map[string]repl.Lazy{}
	for _, name := range eventFields {
		fields[name] = repl.Known(scalar.ToLua(field(e.Event, name)))
	}
	for i, name := range e.Names() {
		fields[name] = func() lua.LValue { return e.captured(i) }
	}
	return fields
}

func eventIndex(a args) int {
	name, _ := a.Get(2).(lua.LString)
	return a.give(object[*event](a, 1, "event").Field(string(name)))
}

func eventAssign(a args) int {
	a.fail("an event cannot be changed; keep it in a table of your own")
	return 0
}

// pairs is pairs(e). As in a table, a value that is nil is not visited.
func (w *eventWrapper) pairs(a args) int {
	e, next := object[*event](a, 1, "event"), 0
	return a.give(w.bind.function(builtin{"pairs", many, func(a args) int {
		for names := e.Names(); next < len(names); {
			name, value := names[next], e.captured(next)
			next++
			if value != lua.LNil {
				return a.give(lua.LString(name), value)
			}
		}
		return a.give(lua.LNil)
	}}))
}

func eventToString(a args) int {
	return a.give(lua.LString(appendEvent(nil, object[*event](a, 1, "event").Event)))
}
