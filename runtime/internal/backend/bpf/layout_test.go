package bpf

import (
	"testing"

	"github.com/cilium/ebpf/btf"

	"probescript/runtime/internal/backend/bpf/compile"
)

// The other tests depend on the offsets in the running kernel. This one has a layout that it does not.
func TestLayoutInAnUnnamedStruct(t *testing.T) {
	word := &btf.Int{Name: "long", Size: 8}
	structure := func(name string, members ...string) *btf.Struct {
		s := &btf.Struct{Name: name, Size: uint32(8 * len(members))}
		for i, member := range members {
			s.Members = append(s.Members, btf.Member{Name: member, Type: word, Offset: btf.Bits(64 * i)})
		}
		return s
	}
	task := structure("task_struct", "tgid_of_another", "", "thread_info", "pid")
	task.Members[1].Type = structure("", "start_time", "thread_pid", "tgid", "group_leader")
	task.Members[2].Type, task.Members[2].Offset = structure("thread_info", "flags", "status"), 8*40
	task.Members[3].Offset, task.Size = 8*56, 64
	others := []btf.Type{
		&btf.Enum{Name: "pid", Size: 8, Values: []btf.EnumValue{{Name: "wide", Value: 1 << 40}}},
		&btf.Array{Index: word, Type: word, Nelems: 2},
		&btf.Func{Name: "f", Type: &btf.FuncProto{Return: word, Params: []btf.FuncParam{{Name: "x", Type: word}}}},
		structure("pid_namespace", "level"), structure("pid", "count", "level", "numbers"), structure("upid", "nr", "ns"),
	}
	find := func(types ...btf.Type) (compile.Tasks, error) {
		builder, err := btf.NewBuilder(types, nil)
		must(t, err)
		data, err := builder.Marshal(nil, nil)
		must(t, err)
		return findTasks(skim(data))
	}
	want := compile.Tasks{PID: 56, StartTime: 8, ThreadPID: 16, TGID: 24, GroupLeader: 32, Level: 8, Numbers: 16, NS: 8, UPIDSize: 16}
	want.Compat, want.CompatMask = 48, 2
	if got, err := find(append(others, task)...); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if _, err := find(others...); err == nil {
		t.Error("no error without a task_struct")
	}
	if _, err := find(append(others, structure("task_struct", "tgid"), structure("thread_info"))...); err == nil {
		t.Error("no error for missing members")
	}
}
