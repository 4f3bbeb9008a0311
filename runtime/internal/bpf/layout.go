package bpf

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf/btf"

	"probescript/runtime/internal/bpf/compile"
)

// taskLayout finds the offsets that programs need in the kernel's BTF.
func taskLayout() (compile.Tasks, error) {
	spec, err := btf.LoadKernelSpec()
	if err != nil {
		return compile.Tasks{}, err
	}
	var task, pid, upid *btf.Struct
	err = errors.Join(spec.TypeByName("task_struct", &task), spec.TypeByName("pid", &pid), spec.TypeByName("upid", &upid))
	if err != nil {
		return compile.Tasks{}, err
	}
	offset := func(s *btf.Struct, name string) int32 {
		for _, m := range s.Members {
			if m.Name == name {
				return int32(m.Offset.Bytes())
			}
		}
		err = fmt.Errorf("struct %s has no member %s", s.Name, name)
		return 0
	}
	t := compile.Tasks{
		TGID: offset(task, "tgid"), GroupLeader: offset(task, "group_leader"),
		ThreadPID: offset(task, "thread_pid"), StartTime: offset(task, "start_time"),
		Level: offset(pid, "level"), Numbers: offset(pid, "numbers"),
		Nr: offset(upid, "nr"), NS: offset(upid, "ns"), UPIDSize: int32(upid.Size),
	}
	return t, err
}
