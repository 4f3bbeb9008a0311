package tracepoint

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/types"
)

const recordAt = 1 << 20

// record is a machine that holds only a tracepoint's record.
type record struct {
	plan.KernelMachine
	data string
}

func (record) Payload() (uint64, plan.Fault) { return recordAt, plan.OK }

func (r record) Read(at uint64, p []byte) (int, plan.Fault) {
	if n := copy(p, r.data[min(at-recordAt, uint64(len(r.data))):]); n < len(p) {
		return n, plan.Unreadable
	}
	return len(p), plan.OK
}

func show(v value.Value) string {
	switch v.Kind {
	case value.KindString:
		return v.Text
	case value.KindInt:
		return fmt.Sprint(int64(v.Bits))
	case value.KindBool:
		return fmt.Sprint(v.Bits == 1)
	case value.KindPointer:
		return fmt.Sprintf("%#x", v.Bits)
	case value.KindList:
		var items []string
		for _, item := range v.Items {
			items = append(items, show(item))
		}
		return fmt.Sprint(items)
	case value.KindAbsent:
		return v.Why.Sentence
	}
	return fmt.Sprint(v.Bits)
}

func noBTF(string) (*types.Type, error) { return nil, errors.New("no BTF") }

func TestFields(t *testing.T) {
	const ones = "\xff\xff\xff\xff"
	for _, c := range []struct {
		group, declared string
		size, signed    int
		data, want      string
	}{
		{"g", "short x", 2, 1, "\xfe\xff", "-2"},
		{"g", "unsigned x", 4, 0, ones, "4294967295"},
		{"g", "odd_t x", 4, 1, ones, "-1"},
		{"g", "enum state x", 1, 0, "\x07", "7"},
		{"g", "bool x", 1, 0, "\x01", "true"},
		{"g", "const struct page *const x", 8, 0, "\x10\x20\x00\x00\x00\x00\x00\x00", "0x2010"},
		{"g", "char x[4]", 4, 0, "ab\x00z", "ab"},
		{"g", "char x[TASK_COMM_LEN]", 4, 1, "full", "full"},
		{"g", "odd_t x[2]", 4, 1, "\x01\x00\xff\xff", "[1 -1]"},
		{"g", "__u8 x[sizeof(struct in_addr)]", 4, 0, "\x7f\x00\x00\x01", "[127 0 0 1]"},
		{"g", "__data_loc char[] x", 4, 0, "\x0d\x00\x03\x00?hi\x00", "hi"},
		{"g", "__rel_loc char[] x", 4, 0, "\x01\x00\x03\x00?hi\x00", "hi"},
		{"g", "__data_loc u16[] x", 4, 0, "\x0c\x00\x04\x00\x05\x00\x06\x00", "[5 6]"},
		{"g", "__data_loc cpumask_t x", 4, 0, "\x0c\x00\x02\x00\x03\x00", "[3 0]"},
		{"syscalls", "int x", 8, 0, ones + "\x00\x00\x00\x00", "-1"},
		{"syscalls", "const clockid_t x", 8, 0, ones + "junk", "-1"},
		{"syscalls", "unsigned int x", 8, 0, ones + ones, "4294967295"},
		{"syscalls", "long x", 8, 0, ones + ones, "-1"},
		{"syscalls", "const char __user * x", 8, 0, "\x10\x00\x10\x00\x00\x00\x00\x00path\x00", "path"},
	} {
		fields, err := Parse(c.group, fmt.Sprintf("format:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"+
			"\tfield:%s;\toffset:8;\tsize:%d;\tsigned:%d;\n", c.declared, c.size, c.signed))
		if err != nil || len(fields) != 1 || fields[0].Name != "x" {
			t.Errorf("%s: got %+v, %v", c.declared, fields, err)
			continue
		}
		b := capture.Builder{CPU: arch.AMD64, Limits: capture.Limits{MaxString: 16, MaxItems: 16}}
		shape := b.Shape(fields[0].Operand(noBTF))
		data, _ := (&plan.Plan{Emit: true, Captures: b.Captures}).Run(record{data: "commonfs" + c.data}, nil, nil)
		if got := show(shape.Decode(plan.Record{Captures: len(b.Captures), Data: data})); got != c.want {
			t.Errorf("%s is %s; want %s", c.declared, got, c.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	if _, err := Parse("g", "\tfield:int x;\toffset:-8;\n"); err == nil || !strings.Contains(err.Error(), "offset:-8") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("sched", "name: sched_process_exec\nID: 311\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"+
		"\tfield:__data_loc char[] filename;\toffset:8;\tsize:4;\tsigned:0;\n\tfield:pid_t pid;\toffset:12;\tsize:4;\tsigned:1;\n")
	f.Add("sock", "\tfield:__u8 saddr[4];\toffset:8;\tsize:4;\tsigned:0;\n\tfield:__rel_loc u16[] ports;\toffset:12;\tsize:4;\tsigned:0;\n")
	f.Add("syscalls", "\tfield:const char __user * buf;\toffset:24;\tsize:8;\tsigned:0;\n\tfield:size_t count;\toffset:32;\tsize:8;\tsigned:0;\n")
	f.Fuzz(func(t *testing.T, group, format string) {
		fields, _ := Parse(group, format)
		for _, field := range fields {
			b := capture.Builder{CPU: arch.AMD64, Limits: capture.Limits{MaxString: 16, MaxItems: 16}}
			shape := b.Shape(field.Operand(noBTF))
			p := plan.Plan{Emit: true, Captures: b.Captures}
			if err := p.Check(); err != nil {
				t.Fatalf("%+v: %v", field, err)
			}
			data, _ := p.Run(record{data: format}, nil, nil)
			shape.Decode(plan.Record{Captures: len(b.Captures), Data: data})
		}
	})
}
