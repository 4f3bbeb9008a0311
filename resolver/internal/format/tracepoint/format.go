// Package tracepoint reads the format files of tracefs (Documentation/trace/events.rst, "Event formats"), which
// describe the record of a tracepoint.
//
// [Parse] returns the fields, and [Field.Operand] gives one a type and a location in the record.
package tracepoint

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/btf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

const wordSize = 8

// Field is one value of a record.
type Field struct {
	Name string
	// spelled is its C type, or that of its elements.
	spelled string
	// count is the text between the brackets of an array. dynamic is "__data_loc", "__rel_loc" or empty.
	count, dynamic string
	array, signed  bool
	offset, size   int64
	// widened says that it is a system call's argument, which is kept in a whole word whatever its type.
	widened bool
}

var fieldLine = regexp.MustCompile(`^\s*field:(?:(__data_loc|__rel_loc) )?(.*?)(?:\[\])? ?\b(\w+)(\[.*\])?;\s*offset:(\d{1,5});\s*size:(\d{1,5});\s*signed:(\d);`)

// Parse returns the fields in the format of a tracepoint of a group, without those that every record begins with.
func Parse(group, format string) (fields []Field, err error) {
	for line := range strings.Lines(format) {
		if !strings.HasPrefix(strings.TrimSpace(line), "field:") {
			continue
		}
		m := fieldLine.FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf("its format has a line that is not understood: %q", strings.TrimSpace(line))
		}
		f := Field{Name: m[3], spelled: m[2], count: strings.Trim(m[4], "[]"), dynamic: m[1], array: m[1]+m[4] != "", signed: m[7] == "1"}
		f.offset, _ = strconv.ParseInt(m[5], 10, 64)
		f.size, _ = strconv.ParseInt(m[6], 10, 64)
		f.widened = group == "syscalls" && f.size == wordSize
		// Recent kernels add copies of some arguments' memory to a system call's record, but not to the one that BPF sees.
		if f.offset >= 8 && (group != "syscalls" || f.dynamic == "") {
			fields = append(fields, f)
		}
	}
	return fields, nil
}

// Lookup finds a type of the kernel by a name such as "struct file".
type Lookup func(name string) (*types.Type, error)

// Operand returns the field as a value in the record at plan.Payload.
func (f Field) Operand(lookup Lookup) capture.Operand {
	at := plan.Plus(plan.Payload{}, f.offset)
	t := parseType(f.spelled, lookup)
	if !f.array {
		x := capture.Operand{Type: f.scalar(t).Renamed(f.spelled), Loc: loc.Memory(at)}
		x.Loc.Home = nil // the record's address means nothing to a user
		return x
	}
	count, _ := strconv.ParseInt(f.count, 10, 32)
	switch {
	case count > 0 && f.size%count == 0 && f.size > 0:
		t = Field{size: f.size / count, signed: f.signed}.scalar(t).Renamed(f.spelled)
	case t.Size <= 0 || t.Kind == types.Struct && f.spelled == "cpumask_t": // a mask is only as long as the machine needs
		t = types.Integer(1, false)
	}
	if f.dynamic == "" {
		return capture.Operand{Type: types.ArrayOf(t, f.size/t.Size), Loc: loc.Memory(at)}
	}
	// The field holds the offset of its data, from the record or from its own end, and then their size, 16 bits each.
	from := plan.Expr(plan.Payload{})
	if f.dynamic == "__rel_loc" {
		from = plan.Plus(at, f.size)
	}
	length := plan.Expr(plan.Load{Addr: plan.Plus(at, 2), Size: 2})
	if t.Size > 1 {
		length = plan.Combine(plan.DivU, length, plan.Const(t.Size))
	}
	return capture.Operand{
		Type: types.ArrayOf(t, types.Unknown), Loc: loc.Memory(plan.Combine(plan.Add, from, plan.Load{Addr: at, Size: 2})),
		Length: &capture.Operand{Type: types.Integer(wordSize, false), Loc: loc.Value(length, 64)},
	}
}

// scalar reconciles a field's C type with the size and the sign that the format gives.
func (f Field) scalar(t *types.Type) *types.Type {
	switch {
	case t.Size == f.size && (t.Kind != types.Int || t.Enumerators != nil || t.Char), f.widened && t.Size > 0 && t.Size <= f.size:
		return t
	case f.size == 1 || f.size == 2 || f.size == 4 || f.size == 8:
		return types.Integer(int(f.size), f.signed)
	}
	return types.ArrayOf(types.Integer(1, false), f.size)
}

// typedefs are those of the system calls' arguments. They are part of the ABI, so they need no BTF.
var typedefs = map[string]string{
	"pid_t": "s32", "clockid_t": "s32", "timer_t": "s32", "mqd_t": "s32", "key_t": "s32", "key_serial_t": "s32", "rwf_t": "s32",
	"uid_t": "u32", "gid_t": "u32", "qid_t": "u32", "umode_t": "u16", "off_t": "s64", "loff_t": "s64", "ssize_t": "s64",
}

var qualifier = regexp.MustCompile(`\b(const|volatile|__user|__rcu|__iomem|__percpu)\b|__attribute__\(\(.*\)\)|\*`)

// parseType reads a C type. One that is not known has no size.
func parseType(spelled string, lookup Lookup) *types.Type {
	name := strings.Join(strings.Fields(qualifier.ReplaceAllString(spelled, " ")), " ")
	t, ok := types.Builtin(strings.TrimPrefix(name, "__"), wordSize)
	switch {
	case ok:
	case typedefs[name] != "":
		t, _ = types.Builtin(typedefs[name], wordSize)
	case name == "bool" || name == "_Bool":
		t = types.Described(name, types.Type{Kind: types.Bool, Size: 1}, nil, nil)
	default:
		var err error
		if t, err = lookup(name); err != nil {
			t = btf.Declared(name)
		}
	}
	t = t.Renamed(name)
	for range strings.Count(spelled, "*") {
		t = types.PointerTo(t, wordSize)
	}
	return t
}
