package parallel

import (
	"sync"
	"testing"
)

func TestAheadLeavesAPanicToWhoeverNeedsTheValue(t *testing.T) {
	started := make(chan struct{})
	compute := sync.OnceValues(func() (int, error) {
		close(started)
		panic("damage")
	})
	Ahead(func() { _, _ = compute() })
	<-started
	defer func() {
		if cause := recover(); cause != "damage" {
			t.Errorf("the panic is %v", cause)
		}
	}()
	_, _ = compute()
}
