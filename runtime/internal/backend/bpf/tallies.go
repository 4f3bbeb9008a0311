package bpf

import (
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
)

// controlFor returns the map that is compile.Env.Control, or nil while no plan has a handler.
func (t *tracer) controlFor(plans []*plan.Plan) (*ebpf.Map, error) {
	for _, p := range plans {
		if p.Handler != nil && t.control == nil {
			var err error
			if t.control, err = newShared[compile.Control]("ps_control", 1); err != nil {
				return nil, err
			}
		}
	}
	if t.control == nil {
		return nil, nil
	}
	return t.control.array, nil
}

// cells are those of a tally that has no key.
type cells struct {
	compile.Cells
	point backend.PointID
	tally int
	// words is the size of each one's value.
	words int
}

// newCells implements compile.Alone.Cells. The room is never used again.
func (t *tracer) newCells(point backend.PointID, tally, size int) (compile.Cells, bool) {
	const cacheLine = 64
	cpus, err := ebpf.PossibleCPU()
	c := compile.Cells{Stride: (size + cacheLine - 1) &^ (cacheLine - 1), CPUs: 1 << bits.Len(uint(cpus-1))}
	if len(t.cells) > 0 {
		c.Start = t.cells[len(t.cells)-1].End()
	}
	if err != nil || c.End() > compile.CellsSize {
		return c, false
	}
	t.cells = append(t.cells, cells{c, point, tally, size / 8})
	return c, true
}

// Recall implements backend.Tallier.
func (t *tracer) Recall(probe backend.PointID) {
	if t.control != nil {
		t.control.items[0].Recalled[probe] = 1
	}
}

// Collect implements backend.Tallier.
func (t *tracer) Collect(each func(backend.Tallied)) error {
	if t.control == nil {
		return nil
	}
	control := &t.control.items[0]
	side := control.Side.Load()
	t.ring.turnChains()
	control.Side.Store(1 - side)
	for i := range control.Busy {
		for control.Busy[i].Count.Load() != 0 {
			time.Sleep(20 * time.Microsecond) // a thread that was preempted there may need this CPU
		}
	}
	for _, c := range t.cells {
		for cpu := range c.CPUs {
			if value := control.Cells[c.At(int(side), cpu)/8:][:c.words]; value[0] != 0 {
				each(tallied(c.point, c.tally, nil, value))
				clear(value)
			}
		}
	}
	each = t.ring.withChains(each)
	for spec, m := range t.maps {
		if spec.Name == fmt.Sprint(compile.TallyMap, side) {
			if err := empty(m, each); err != nil {
				return fmt.Errorf("reading the kernel's aggregations: %w", err)
			}
		}
	}
	return nil
}

// empty takes all the entries out of a map of tallies.
func empty(m *ebpf.Map, each func(backend.Tallied)) error {
	keyWords, valueWords := int(m.KeySize()/8), int(m.ValueSize()/8)
	var cursor ebpf.MapBatchCursor
	for room := 64; ; room = min(4*room, 1024) {
		keys, values := words{make([]uint64, room*keyWords), keyWords}, words{make([]uint64, room*valueWords), valueWords}
		n, err := m.BatchLookupAndDelete(&cursor, keys.rows(), values.rows(), nil)
		for i := range n {
			head := (*compile.TallyKey)(unsafe.Pointer(&keys.row(i)[0]))
			each(tallied(backend.PointID(head.Point), int(head.Tally), keys.row(i)[1:], values.row(i)))
		}
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// words is a table of rows of one width.
type words struct {
	all   []uint64
	width int
}

func (w words) row(i int) []uint64 { return w.all[i*w.width:][:w.width] }

// rows returns the same memory as a slice of arrays, which cilium/ebpf hands to the kernel as it is.
func (w words) rows() any {
	row := reflect.ArrayOf(w.width, reflect.TypeFor[uint64]())
	return reflect.SliceAt(row, unsafe.Pointer(&w.all[0]), len(w.all)/w.width).Interface()
}

func tallied(point backend.PointID, tally int, key, value []uint64) backend.Tallied {
	counts := (*compile.TallyValue)(unsafe.Pointer(&value[0]))
	hits := plan.Tallied{Key: key, Count: counts.Count, First: counts.First}
	for sums := value[2:]; len(sums) > 0; sums = sums[4:] {
		sum := *(*plan.Summed)(unsafe.Pointer(&sums[0]))
		sum.Least = ^sum.Least
		hits.Sums = append(hits.Sums, sum)
	}
	return backend.Tallied{Point: point, Tally: tally, Tallied: hits}
}
