package value

import (
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
)

const (
	// runLength is the most frames in one node of a StackTree.
	runLength = 16
	// maxRuns bounds the nodes that a StackTree remembers. Past it the tree starts afresh.
	maxRuns = 1 << 17
)

// SharedFrame is a Frame as the stacks that have it share it. It never changes.
type SharedFrame struct {
	// Value is the frame as scripts see it.
	Value  Value
	digest [sha256.Size]byte
}

// Share makes a frame ready for a StackTree.
func Share(f Frame) *SharedFrame {
	text := func(s string) Value {
		if s == "" {
			return Value{}
		}
		return Value{Kind: KindString, Text: s}
	}
	var line Value
	if f.Line != 0 {
		line = Value{Kind: KindInt, Bits: uint64(f.Line)}
	}
	return &SharedFrame{
		Value: Value{Kind: KindStruct, Members: []Member{
			{Name: "func", Value: text(f.Func)},
			{Name: "file", Value: text(f.File)},
			{Name: "line", Value: line},
			{Name: "address", Value: Value{Kind: KindPointer, Bits: uint64(f.Address)}},
			{Name: "target", Value: text(f.Target)},
		}},
		digest: sha256.Sum256(fmt.Appendf(nil, "%q%q%d %v%q", f.Func, f.File, f.Line, f.Address, f.Target)),
	}
}

// run is a node of a StackTree: some frames, innermost first, and their callers. Only a leaf is not full. It never changes.
type run struct {
	runContents
	// id is that of the whole stack that starts with it.
	id StackID
}

type runContents struct {
	frames  [runLength]*SharedFrame
	callers *run
}

var runSeed = maphash.MakeSeed()

// StackTree stores stacks so that they share their outer frames. A stack takes about a word for each frame of its own, and
// outlasts the tree. The zero value is ready. One goroutine at a time may use it, and any may read its stacks.
type StackTree struct{ runs map[uint64]*run }

// Stack returns the compact list of some frames, innermost first. Cut is why it ends early, or "".
func (t *StackTree) Stack(frames []*SharedFrame, cut string) Value {
	var top *run
	for end := len(frames); top == nil || end > 0; end -= runLength {
		contents := runContents{callers: top}
		copy(contents.frames[:], frames[max(0, end-runLength):end])
		top = t.intern(contents)
	}
	stack := Value{Kind: KindList, Stack: &top.id, frames: top}
	if cut != "" {
		stack.Why = Reason{Code: CodeTruncated, Sentence: cut}
		stack.Stack = new(StackID(sha256.Sum256(slices.Concat(top.id[:], []byte(cut)))))
	}
	return stack
}

func (t *StackTree) intern(contents runContents) *run {
	hash := maphash.Comparable(runSeed, contents)
	if known := t.runs[hash]; known != nil && known.runContents == contents {
		return known
	}
	if t.runs == nil || len(t.runs) == maxRuns {
		t.runs = map[uint64]*run{}
	}
	digests := make([]byte, sha256.Size, (1+runLength)*sha256.Size)
	if contents.callers != nil {
		copy(digests, contents.callers.id[:])
	}
	for _, f := range contents.frames {
		if f != nil {
			digests = append(digests, f.digest[:]...)
		}
	}
	t.runs[hash] = &run{contents, sha256.Sum256(digests)}
	return t.runs[hash]
}

// Frames yields the frames of a stack, compact or not, innermost first. They are shared: do not change them.
func Frames(stack Value) iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		for i := 0; stack.frames == nil && i < len(stack.Items); i++ {
			if !yield(&stack.Items[i]) {
				return
			}
		}
		for r := stack.frames; r != nil; r = r.callers {
			for _, f := range r.frames {
				if f != nil && !yield(&f.Value) {
					return
				}
			}
		}
	}
}

// Depth counts the Frames of a stack.
func Depth(stack Value) (n int) {
	for range Frames(stack) {
		n++
	}
	return n
}

// Expanded returns a compact stack with its frames in Items, and any other value as it is.
func (v Value) Expanded() Value {
	if v.frames != nil && v.Items == nil {
		v.Items = make([]Value, 0, Depth(v))
		for f := range Frames(v) {
			v.Items = append(v.Items, *f)
		}
	}
	return v
}
