// Package queue holds hits between a back end's goroutine and their consumer, in a bounded number of bytes.
//
// Hits are packed into large chunks, so the consumer takes the lock once for many. The chunks lie outside Go's heap:
// the collector lets that grow to twice what is live, so a backlog in it would cost its size again in garbage. A queue
// may keep further chunks in a file (spill.go).
package queue

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend"
)

const (
	// headerSize covers the data's length, Point, PID, TID, CPU, Time and Comm.
	headerSize = 5*4 + 8 + 16
	// chunkSize is several times the largest record.
	chunkSize = 256 << 10
)

// Queue is a queue of hits. Any goroutine may call Push, and one at a time the other methods.
type Queue struct {
	limit int64
	wake  func()
	aside atomic.Int64

	mu     sync.Mutex
	chunks []chunk // oldest first; only the last grows
	spare  [][]byte
	used   int64      // the bytes of hits in memory, less those that the consumer is known to be done with
	spill  *spillFile // or nil
	pushed uint64
	points []counts // by PointID

	// The consumer has read chunks[0] up to next, and may read up to end without the lock.
	head            []byte
	next, end, done int
	popped          uint64
}

// chunk is some hits: in data, or if that is nil, in the file.
type chunk struct {
	data    []byte
	spilled extent
	hits    uint64
}

type counts struct{ offered, bytes, lost uint64 }

// New returns a queue that holds up to limit bytes, and calls wake, which must not block, after each hit it adds.
// The caller closes it.
func New(limit int64, wake func()) *Queue { return &Queue{limit: limit, wake: wake} }

// SpillTo makes Push keep in a file what the memory has no room for. Call it once.
func (q *Queue) SpillTo(s Spill) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.spill = &spillFile{Spill: s}
}

// Close drops the hits that wait, and frees the memory. Nothing may be pushed after it; the counts stay.
func (q *Queue) Close() (err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.chunks {
		if c.data != nil {
			q.spare = append(q.spare, c.data)
		}
	}
	for _, memory := range q.spare {
		err = errors.Join(err, unix.Munmap(memory[:chunkSize]))
	}
	err = errors.Join(err, q.spill.close())
	q.chunks, q.spare, q.spill, q.head, q.next, q.end = nil, nil, nil, nil, 0, 0
	return err
}

// SetAside says how much of the limit the consumer uses for hits that it has taken and still keeps. It must leave some.
func (q *Queue) SetAside(bytes int64) { q.aside.Store(bytes) }

// Push adds a copy of the hit, or counts it as lost if there is no room.
func (q *Queue) Push(h *backend.Hit) { q.push(h, false) }

// Force adds a copy of the hit, room or not. It is for a producer that waits while the queue is Full.
func (q *Queue) Force(h *backend.Hit) { q.push(h, true) }

// Full reports whether the producer should wait: the queue has reached its limit, or a quarter of that of its file. Any
// goroutine may call it.
func (q *Queue) Full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.spill != nil {
		return q.spill.crowded()
	}
	return q.used+q.aside.Load() >= q.limit && q.used > 0
}

func (q *Queue) push(h *backend.Hit, force bool) {
	size := headerSize + len(h.Data)
	q.mu.Lock()
	if missing := int(h.Point) + 1 - len(q.points); missing > 0 {
		q.points = append(q.points, make([]counts, missing)...)
	}
	q.points[h.Point].offered++
	q.points[h.Point].bytes += uint64(len(h.Data))
	last := q.room(size, force)
	if last == nil {
		q.points[h.Point].lost++
		q.mu.Unlock()
		return
	}
	last.data, last.hits = encode(last.data, h), last.hits+1
	q.used += int64(size)
	q.pushed++
	q.mu.Unlock()
	q.wake()
}

// room returns the last chunk, which has space for size more bytes, or nil.
func (q *Queue) room(size int, force bool) *chunk {
	limit, n := q.limit-q.aside.Load(), len(q.chunks)
	switch strict := !force && q.spill == nil; {
	case strict && q.used+int64(size) > limit:
		return nil
	case n > 0 && len(q.chunks[n-1].data)+size <= chunkSize:
		return &q.chunks[n-1]
	case strict && int64(n-1)*chunkSize > limit: // large hits leave the end of each chunk unused
		return nil
	}
	var memory []byte
	if q.spill != nil && n > 1 && q.used > limit { // the consumer may be reading the first
		memory = q.evict(&q.chunks[n-1])
	} else {
		memory = q.allocate()
	}
	if memory == nil {
		return nil
	}
	q.chunks = append(q.chunks, chunk{data: memory[:0]})
	return &q.chunks[n]
}

// allocate returns the memory for a chunk, or nil.
func (q *Queue) allocate() (memory []byte) {
	if last := len(q.spare) - 1; last >= 0 {
		memory, q.spare = q.spare[last], q.spare[:last]
		return memory
	}
	memory, _ = unix.Mmap(-1, 0, chunkSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	return memory
}

// evict moves a chunk to the file and returns its memory, or nil.
func (q *Queue) evict(c *chunk) (memory []byte) {
	spilled, ok := q.spill.write(c.data)
	if ok {
		q.used -= int64(len(c.data))
		memory, c.data, c.spilled = c.data, nil, spilled
	}
	return memory
}

// Pop moves the oldest hit into h, if there is one. Its Data is valid until the next Pop or Empty.
func (q *Queue) Pop(h *backend.Hit) bool {
	if q.Empty() {
		return false
	}
	q.next += decode(q.head[q.next:q.end], h)
	q.popped++
	return true
}

// Empty reports whether no hit waits.
func (q *Queue) Empty() bool { return q.next == q.end && !q.refill() }

// refill gives back the room of the hits that were popped, and looks for more.
func (q *Queue) refill() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.chunks) == 0 {
		return false
	}
	q.used -= int64(q.next - q.done)
	if q.next == len(q.chunks[0].data) {
		q.spare, q.chunks = append(q.spare, q.chunks[0].data), q.chunks[1:]
		q.next = 0
		q.fetchHead()
	}
	q.head = nil
	if len(q.chunks) > 0 {
		q.head = q.chunks[0].data
	}
	q.done, q.end = q.next, len(q.head)
	return q.next < q.end
}

// fetchHead brings the first chunk into memory, for which there is a spare. One that cannot be read back is dropped.
func (q *Queue) fetchHead() {
	for len(q.chunks) > 0 && q.chunks[0].data == nil {
		c, memory := &q.chunks[0], q.allocate()
		data, err := q.spill.read(c.spilled, memory)
		if err == nil {
			c.data, q.used = data, q.used+int64(len(data))
			return
		}
		q.spill.Unreadable(err)
		q.popped, q.spare, q.chunks = q.popped+c.hits, append(q.spare, memory), q.chunks[1:]
	}
}

// Pushed counts the hits that were ever added. They have all been taken once Popped has reached that number.
func (q *Queue) Pushed() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pushed
}

// Popped counts the hits that were taken.
func (q *Queue) Popped() uint64 { return q.popped }

// Lost counts the hits of a point for which there was no room.
func (q *Queue) Lost(id backend.PointID) uint64 { return q.countsOf(id).lost }

// Offered counts the hits of a point and the bytes of their records, whether or not there was room.
func (q *Queue) Offered(id backend.PointID) (hits, bytes uint64) {
	c := q.countsOf(id)
	return c.offered, c.bytes
}

func (q *Queue) countsOf(id backend.PointID) counts {
	q.mu.Lock()
	defer q.mu.Unlock()
	if int(id) >= len(q.points) {
		return counts{}
	}
	return q.points[id]
}

func encode(b []byte, h *backend.Hit) []byte {
	le := binary.LittleEndian
	b = le.AppendUint32(b, uint32(len(h.Data)))
	b = le.AppendUint32(b, uint32(h.Point))
	b = le.AppendUint32(b, uint32(h.PID))
	b = le.AppendUint32(b, uint32(h.TID))
	b = le.AppendUint32(b, h.CPU)
	b = le.AppendUint64(b, h.Time)
	b = append(b, h.Comm[:]...)
	return append(b, h.Data...)
}

// decode reads the hit at the start of b, and returns its size.
func decode(b []byte, h *backend.Hit) int {
	le := binary.LittleEndian
	size := headerSize + int(le.Uint32(b))
	h.Point = backend.PointID(le.Uint32(b[4:]))
	h.PID, h.TID = int32(le.Uint32(b[8:])), int32(le.Uint32(b[12:]))
	h.CPU, h.Time = le.Uint32(b[16:]), le.Uint64(b[20:])
	h.Comm = [16]byte(b[28:])
	h.Data = b[headerSize:size]
	return size
}
