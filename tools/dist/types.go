package main

// The manual gives the names, the parameters and the words of the annotations, and this file their types. A name that
// has no type here is an error. templates/records has the classes of plain results.

// parameterTypes are by a parameter's name, or by FUNCTION.NAME, which wins. "..." is named by the word before it.
var parameterTypes = map[string]string{
	"spec": "string", "exprs": "string[]", "handler": "probescript.Handler", "sites": "probescript.Site[]",
	"options": "probescript.ProbeOptions", "p": "probescript.Probe", "e": "probescript.Event",
	"cmd": "string", "run....": "string|number", "seconds": "number", "f": "fun()", "status": "integer",
	"format": "string", "printf....": "any", "n": "integer", "v": "any", "s": "string", "topic": "any",
	"usage": "string", "valid": "any",
	"why.e": "probescript.Event|table", "why.name": "string|integer",
	"why.a": "probescript.Count|probescript.Sum|probescript.Statistics|probescript.Histogram",
	"a":     "integer", "...": "integer", "digits": "integer",
	"name": "string", "key...": "probescript.Key", "value": "number?", "file": "string", "percentile.p": "number",
	"agg.count.options": "probescript.AggregationOptions", "agg.sum.options": "probescript.AggregationOptions",
	"agg.stats.options": "probescript.AggregationOptions", "agg.hist.options": "probescript.AggregationOptions",
}

// resultTypes are by a function's name, or else its library's. In a method's, VALUE is what the aggregation keeps for a key.
var resultTypes = map[string]string{
	"resolve": "probescript.Site[]", "attach": "probescript.Probe", "on_event": "probescript.Probe",
	"probe": "probescript.Probe", "probes": "probescript.Probe[]", "detach": "", "stats": "probescript.Stats",
	"sites": "probescript.Site[]", "unseen": "string[]", "report": "probescript.Probe",
	"run": "integer", "wait": "", "every": "", "after": "", "on_exit": "", "exit": "", "check_args": "",
	"list": "probescript.Listed[]", "lines": "probescript.Line[]", "vars": "probescript.Site[]", "ptype": "probescript.Type",
	"printf": "", "hex": "string", "json": "string", "escape": "string", "demangle": "string", "help": "",
	"texts": "table<string, string>", "why": "(probescript.Code|probescript.Bound)?, string?", "bit": "integer", "bit.tohex": "string",
	"agg.count": "probescript.Count", "agg.sum": "probescript.Sum",
	"agg.stats": "probescript.Statistics", "agg.hist": "probescript.Histogram",
	"add": "", "include": "", "delete": "", "clear": "", "write": "", "percentile": "number?",
	"get": "VALUE", "rows": "{keys: any[], value: VALUE, bound: probescript.Bound?}[]",
}

// object is a class that has methods.
type object struct {
	class string
	// receivers are the letters that stand for it in the manual, as in a:clear().
	receivers string
	value     string
}

var objects = []object{
	{"Probe", "p", ""},
	{"Count", "a", "integer"},
	{"Sum", "a", "number"},
	{"Statistics", "a", "probescript.Summary"},
	{"Histogram", "ah", "probescript.Summary"},
}

// record is a class whose fields are the rows of a table in the manual.
type record struct {
	class, page, title string
	fields             map[string]string
	// more are the fields that the table lacks.
	more []string
}

var records = []record{
	{"Event", "lua", "Field", map[string]string{
		"pid": "integer", "tid": "integer", "comm": "string", "cpu": "integer", "time": "integer",
		"probe": "string", "func": "string?", "file": "string?", "line": "integer?",
		"retval": "any", "duration": "integer",
	}, []string{
		"stack probescript.Frame[] the callers, if `$stack` was captured",
		"[string] any a captured value, or `nil` with a reason that `why` gives",
	}},
	{"Frame", "expressions", "Frame field", map[string]string{
		"func": "string?", "file": "string?", "line": "integer?", "target": "string?", "address": "integer?",
	}, nil},
	{"ProbeOptions", "lua", "Probe option", map[string]string{
		"max_string": "integer?", "max_items": "integer?", "pending": "boolean?", "uretprobe": "boolean?",
		"under": "string|false?", "sample": "integer?",
	}, nil},
	{"AggregationOptions", "lua", "Aggregation option", map[string]string{
		"unit": `"ns"|"us"|"ms"|"s"|"bytes"|string?`, "keys": "string[]?", "max_keys": "integer?",
		"min": "integer?", "max": "integer?", "step": "integer?",
	}, nil},
}
