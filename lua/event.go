package lua

import (
	"cmp"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/lua/internal/repl"
	"probescript/resolver"
	"probescript/runtime"
)

// event is an event as a script holds it. It is one allocation, and decodes a value when that is read.
type event struct {
	*runtime.Event
	session *session
	self    lua.LUserData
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

// siteField is field for those that are the same in all the events of a site.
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

// newEvent wraps an event for its handler. One that is borrowed takes the place of the last.
func (s *session) newEvent(from *runtime.Event) lua.LValue {
	e := &s.borrowed
	if !from.Probe().Borrows {
		e = new(event)
	}
	if e.Event, e.tables = from, nil; e.session == nil {
		e.session, e.self = s, lua.LUserData{Value: e, Env: s.vm.L.Env, Metatable: s.eventMeta}
	}
	return &e.self
}

// Field implements vm.Record.
func (e *event) Field(name string) lua.LValue {
	if i := slices.Index(e.Names(), name); i >= 0 {
		return e.session.captured(e, i)
	}
	return scalar(field(e.Event, name))
}

// captured returns the value that is named Names()[i].
func (s *session) captured(e *event, i int) lua.LValue {
	if e.tables != nil && e.tables[i] != nil {
		return e.tables[i]
	}
	value := s.toLua(e.Value(i))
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
		fields[name] = repl.Known(scalar(field(e.Event, name)))
	}
	for i, name := range e.Names() {
		fields[name] = func() lua.LValue { return e.session.captured(e, i) }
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

// eventPairs is pairs(e). As in a table, a value that is nil is not visited.
func (s *session) eventPairs(a args) int {
	e, next := object[*event](a, 1, "event"), 0
	return a.give(s.function(builtin{"pairs", many, func(a args) int {
		for names := e.Names(); next < len(names); {
			name, value := names[next], s.captured(e, next)
			if next++; value != lua.LNil {
				return a.give(lua.LString(name), value)
			}
		}
		return a.give(lua.LNil)
	}}))
}

func (s *session) eventToString(a args) int {
	return a.give(lua.LString(s.eventText(nil, object[*event](a, 1, "event").Event)))
}

func (s *session) printEvent(e *runtime.Event) {
	switch {
	case s.out.Err() != nil:
		return
	case s.config.JSON:
		s.scratch = render.JSON(s.scratch[:0], eventValue(e))
	default:
		s.scratch = s.eventText(s.scratch[:0], e)
	}
	s.out.Line(s.scratch)
}

// eventText appends the event as `0.002113 tst 4242 f x=4 s="plum"`. The function of a return is f%return.
func (s *session) eventText(b []byte, e *runtime.Event) []byte {
	b = append(render.Seconds(b, uint64(e.Time)), ' ')
	b = append(render.Bare(b, e.Comm()), ' ')
	b = append(strconv.AppendInt(b, int64(e.PID), 10), ' ')
	b = render.Bare(b, cmp.Or(e.Site().Func, e.Probe().Name))
	if e.Site().Returns && e.Site().Func != "" {
		b = append(b, "%return"...)
	}
	var stacks []byte // they take several lines, so they come last
	for i, name := range e.Names() {
		to, value := &b, e.Value(i)
		if value.Stack != nil {
			to = &stacks
		}
		*to = render.Text(append(render.Bare(append(*to, ' '), name), '='), value)
	}
	return append(b, stacks...)
}

// eventValue is the event as JSON shows it. The captured values have an object of their own, since they may have any
// name, and so do the reasons for those that are absent or cut short.
func eventValue(e *runtime.Event) value.Value {
	members := append(make([]value.Member, 0, len(eventFields)+3), member("type", text("event")))
	for _, name := range eventFields {
		members = append(members, member(name, field(e, name)))
	}
	var values, reasons []value.Member
	for i, name := range e.Names() {
		value := e.Value(i)
		values, reasons = append(values, member(name, value)), appendReasons(reasons, name, value)
	}
	members = append(members, member("values", record(values...)))
	if reasons != nil {
		members = append(members, member("why", record(reasons...)))
	}
	return record(members...)
}

// appendReasons adds a member for each part of v that has a reason, named by its path, such as "req.names[2]".
func appendReasons(reasons []value.Member, path string, v value.Value) []value.Member {
	if v.Why.Code != "" {
		reason := record(member("code", text(string(v.Why.Code))), member("sentence", text(v.Why.Sentence)))
		reasons = append(reasons, member(path, reason))
	}
	plain := func(part value.Value) bool { return part.Why.Code == "" && len(part.Items)+len(part.Members) == 0 }
	for i, item := range v.Items {
		if !plain(item) {
			reasons = appendReasons(reasons, path+"["+strconv.Itoa(i+1)+"]", item)
		}
	}
	for _, m := range v.Members {
		if !plain(m.Value) {
			reasons = appendReasons(reasons, path+"."+m.Name, m.Value)
		}
	}
	return reasons
}
