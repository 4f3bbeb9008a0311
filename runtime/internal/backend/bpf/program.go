package bpf

import (
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/bpf/compile"
)

// attachment is what a program is to hang on, which says how it learns the instruction that was hit.
type attachment uint8

const (
	// perfEvent is one for each instruction, whose link has a cookie.
	perfEvent attachment = iota
	// multiLink has a cookie for each instruction.
	multiLink
	// sharedEvent is one tracefs event for all the instructions.
	sharedEvent
)

// program loads the code of a bundle, and tells its rows their variants.
func (t *tracer) program(b bundle, rows *shared[compile.Row], on attachment) (*ebpf.Program, error) {
	in := b.first()
	env := compile.Env{
		Hook: in.hook(), Syscalls: in.syscalls, Tasks: t.kernel.tasks, Self: int32(os.Getpid()), MaySleep: t.kernel.sleepable, Loops: t.kernel.loops,
		Ring: t.ring.buffer, Flow: t.ring.flow.array, Waits: t.ring.behind != nil && t.kernel.loops && (!in.Source.InKernel() || in.atSyscall()),

		Rows: rows.array, FirstRow: in.row, Alone: len(b) == 1 && len(b[0]) == 1, Map: t.sharedMap,
		Unwinding: t.unwindingFor(b),
	}
	if t.scope != nil {
		env.Scope = t.scope.bits.array
	}
	var err error
	variants := make([]compile.Variant, len(b))
	for n, alike := range b {
		for _, in := range alike {
			rows.items[in.row].Variant, rows.items[in.row].Plans = uint32(n), uint32(len(in.Points))
		}
		if variants[n].Plans = alike[0].plans(); len(alike) == 1 {
			variants[n].Cells = func(nth, tally, size int) (compile.Cells, bool) {
				return t.newCells(alike[0].Points[nth].ID, tally, size)
			}
		}
		if env.Control, err = t.controlFor(variants[n].Plans); err != nil {
			return nil, err
		}
	}
	if on == sharedEvent && !env.Alone {
		if env.ByOffset, err = rowsByOffset(b.instructions()); err != nil {
			return nil, fmt.Errorf("making a table of instructions: %w", err)
		}
		defer env.ByOffset.Close()
		env.Uprobes = *t.kernel.uprobes
	}
	insns, sleeps, err := compile.Program(env, in.cpu(), variants)
	if err != nil && env.Unwinding != nil {
		t.giveUpUnwinding(err)
		return t.program(b, rows, on)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot probe %v: %w", in, err)
	}
	spec := ebpf.ProgramSpec{Name: "probescript", Type: env.Hook.ProgramType(), Instructions: insns}
	if sleeps {
		spec.Flags = unix.BPF_F_SLEEPABLE
	}
	if on == multiLink {
		spec.AttachType = ebpf.AttachTraceUprobeMulti
	}
	program, err := load(spec)
	if err != nil && sleeps && tryProgram(spec.Flags) != nil {
		t.kernel.sleepable = false
		t.explain("memory that is not paged in is unreadable: to fault it in needs Linux 6.0")
		return t.program(b, rows, on)
	}
	if err != nil && env.Unwinding != nil && len(b) == 1 { // a larger bundle is tried again in halves
		t.giveUpUnwinding(err)
		return t.program(b, rows, on)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot probe %v: %w; capture less there, or try another --backend (%w)", in, errProgramRefused, err)
	}
	return program, nil
}

var errProgramRefused = errors.New("the kernel refused its program")

// rowsByOffset makes a compile.Env.ByOffset.
func rowsByOffset(all []*instruction) (*ebpf.Map, error) {
	table, err := ebpf.NewMap(&ebpf.MapSpec{Name: "ps_offsets", Type: ebpf.Hash, KeySize: 8, ValueSize: 4, MaxEntries: uint32(len(all))})
	if err != nil {
		return nil, err
	}
	offsets, rows := make([]uint64, len(all)), make([]uint32, len(all))
	for i, in := range all {
		offsets[i], rows[i] = uint64(in.code().Offset), uint32(in.row)
	}
	if _, err := table.BatchUpdate(offsets, rows, nil); err != nil {
		return nil, errors.Join(err, table.Close())
	}
	return table, nil
}
