package bpf

import (
	"errors"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// shared is a slice that programs see too, as the one value of an array map.
type shared[T any] struct {
	array  *ebpf.Map
	memory []byte
	items  []T
}

func newShared[T any](name string, count int) (*shared[T], error) {
	var item T
	size := count * int(unsafe.Sizeof(item))
	array, err := ebpf.NewMap(&ebpf.MapSpec{
		Name: name, Type: ebpf.Array, KeySize: 4, ValueSize: uint32(size), MaxEntries: 1, Flags: unix.BPF_F_MMAPABLE,
	})
	if err != nil {
		return nil, err
	}
	memory, err := unix.Mmap(array.FD(), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(err, array.Close())
	}
	return &shared[T]{array, memory, unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), count)}, nil
}

func (s *shared[T]) close() error { return errors.Join(unix.Munmap(s.memory), s.array.Close()) }
