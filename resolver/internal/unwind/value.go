package unwind

import "probescript/internal/value"

// stacks makes the values of stacks. The zero value is ready.
type stacks struct {
	tree   value.StackTree
	frames []*value.SharedFrame
}

// of returns the stack that some steps make.
func (s *stacks) of(path []*step, cut string) value.Value {
	s.frames = s.frames[:0]
	for _, one := range path {
		s.frames = append(s.frames, one.shared...)
	}
	return s.tree.Stack(s.frames, cut)
}

// share makes the step's frames ready to be in stacks.
func (s *step) share() {
	for _, f := range s.frames {
		s.shared = append(s.shared, value.Share(f))
	}
}
