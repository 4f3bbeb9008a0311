// Package lazy holds what is decoded from a file on first use, and may be dropped to free its memory.
package lazy

import (
	"sync"
	"sync/atomic"
)

// Value is computed when it is first needed, and again after each Drop. It is safe for concurrent use.
type Value[T any] struct {
	value     atomic.Pointer[T]
	computing sync.Mutex
}

// Get returns the value. If there is none, one caller computes it and the others wait.
func (l *Value[T]) Get(compute func() T) T {
	if value := l.value.Load(); value != nil {
		return *value
	}
	return l.fill(compute)
}

func (l *Value[T]) fill(compute func() T) T {
	l.computing.Lock()
	defer l.computing.Unlock()
	if l.value.Load() == nil {
		l.value.Store(new(compute()))
	}
	return *l.value.Load()
}

// Set replaces the value by an equal one.
func (l *Value[T]) Set(value T) {
	l.computing.Lock()
	defer l.computing.Unlock()
	l.value.Store(&value)
}

// Drop forgets the value, once it has been computed if that is under way. Those who got it earlier may go on using it.
func (l *Value[T]) Drop() {
	l.computing.Lock()
	defer l.computing.Unlock()
	l.value.Store(nil)
}
