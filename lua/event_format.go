package lua

import (
	"cmp"
	"strconv"

	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/runtime"
)

// appendEvent appends the event as `0.002113 tst 4242 f x=4 s="plum"`. The function of a return is f%return.
func appendEvent(b []byte, e *runtime.Event) []byte {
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

// appendReasons adds a member for each part of v that has a reason, named by its path, such as "req.names[2]". An entry
// of a map goes by its key.
func appendReasons(reasons []value.Member, path string, v value.Value) []value.Member {
	if v.Why.Code != "" {
		reason := record(member("code", text(string(v.Why.Code))), member("sentence", text(v.Why.Sentence)))
		reasons = append(reasons, member(path, reason))
	}
	plain := func(part value.Value) bool { return part.Why.Code == "" && len(part.Items)+len(part.Members) == 0 }
	for i, item := range v.Items {
		switch {
		case plain(item):
		case v.Kind != value.KindMap:
			reasons = appendReasons(reasons, path+"["+strconv.Itoa(i+1)+"]", item)
		case i%2 == 1 && render.IsName(v.Items[i-1].Text):
			reasons = appendReasons(reasons, path+"."+v.Items[i-1].Text, item)
		case i%2 == 1:
			reasons = appendReasons(reasons, path+string(render.Key(nil, v.Items[i-1])), item)
		}
	}
	for _, m := range v.Members {
		if !plain(m.Value) {
			reasons = appendReasons(reasons, path+"."+m.Name, m.Value)
		}
	}
	return reasons
}
