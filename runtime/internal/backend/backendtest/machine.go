package backendtest

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/procfs"
)

// The arena is memory that a test shares with its puppet, as puppet.c lays it out. One of its pages is not mapped there.
const (
	page       = 4096
	arenaStart = 0x10000000
	arenaPages = 16
	arenaHole  = 2
)

// machine is the puppet at "replayed", as the interpreter sees it.
type machine struct {
	cpu *arch.CPU
	// arena starts with the general registers.
	arena []byte
	// strayed says that a read went where the puppet may have other memory.
	strayed      bool
	others       [][2]uint64
	pc, now, tid uint64
	handlers     plan.HandlerState
}

// PrepareReplay readies a puppet for the command "replay".
func (p *Program) PrepareReplay(puppet *Puppet) { p.mapArena(puppet) }

// mapArena maps the arena here and in the puppet.
func (p *Program) mapArena(puppet *Puppet) *machine {
	file, err := os.Create(filepath.Join(p.dir, "arena"))
	must(p.t, err)
	defer file.Close()
	must(p.t, file.Truncate(arenaPages*page))
	arena, err := unix.Mmap(int(file.Fd()), 0, arenaPages*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(p.t, err)
	p.t.Cleanup(func() { must(p.t, unix.Munmap(arena)) })
	others := otherMemory(p.t, puppet)
	if puppet.Do("arena", arenaHole) != 0 {
		p.t.Fatal("the puppet cannot map the arena")
	}
	return &machine{cpu: p.CPU, arena: arena, others: others, pc: uint64(p.At("replayed", nil).Address)}
}

func (m *machine) State() *plan.HandlerState { return &m.handlers }

// Fact knows the puppet's ids.
func (m *machine) Fact(plan.Fact) uint64 { return m.tid }

func (m *machine) Now() uint64 { return m.now }

func (m *machine) Reg(r arch.Reg) (uint64, plan.Fault) {
	switch {
	case r == m.cpu.PC:
		return m.pc, plan.OK
	case r > m.cpu.PC:
		return 0, plan.Unsupported
	case m.cpu.WordSize == 4:
		return uint64(binary.LittleEndian.Uint32(m.arena[8*r:])), plan.OK
	}
	return binary.LittleEndian.Uint64(m.arena[8*r:]), plan.OK
}

func (m *machine) Read(at uint64, p []byte) (int, plan.Fault) {
	for i := range p {
		offset := at + uint64(i) - arenaStart
		if offset >= arenaPages*page || offset/page == arenaHole {
			m.strayed = m.strayed || m.mayBeMapped(at+uint64(i))
			return i, plan.Unreadable
		}
		p[i] = m.arena[offset]
	}
	return len(p), plan.OK
}

// mayBeMapped reports whether the puppet may have other memory at the address, or a stack that grows to it.
func (m *machine) mayBeMapped(at uint64) bool {
	return slices.ContainsFunc(m.others, func(r [2]uint64) bool { return at >= r[0] && at < r[1] })
}

// otherMemory lists the ranges of addresses that a puppet has before it maps the arena.
func otherMemory(t testing.TB, puppet *Puppet) (ranges [][2]uint64) {
	regions, err := procfs.AllMaps(puppet.PID)
	must(t, err)
	for _, r := range regions {
		if r.Name == "[stack]" {
			r.Start -= 1 << 27
		}
		ranges = append(ranges, [2]uint64{uint64(r.Start), uint64(r.End)})
	}
	return ranges
}

func (m *machine) Stack(p []byte) int {
	sp, _ := m.Reg(m.cpu.SP)
	n, _ := m.Read(sp, p)
	return n
}
