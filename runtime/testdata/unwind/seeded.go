// Calls leaf as often as its second argument says, by paths that its first seeds.
package main

import (
	"math/rand"
	"os"
	"reflect"
	"sort"
	"strconv"
	"sync"
)

var (
	dice *rand.Rand
	sink int
)

//go:noinline
func leaf() { sink++ }

type padded[T any] struct{}

func (padded[T]) call(depth int) {
	var pad T
	descend(depth)
	use(&pad)
}

//go:noinline
func use[T any](*T) {}

var objects = []interface{ call(int) }{padded[[8]byte]{}, &padded[[700]byte]{}}

func descend(depth int) {
	if depth == 0 {
		leaf()
		return
	}
	switch depth--; dice.Intn(6) {
	case 0:
		objects[dice.Intn(2)].call(depth)
	case 1:
		sort.Search(1, func(int) bool { descend(depth); return true })
	case 2:
		reflect.ValueOf(descend).Call([]reflect.Value{reflect.ValueOf(depth)})
	case 3:
		new(sync.Once).Do(func() { descend(depth) })
	case 4:
		defer func() { _ = recover(); descend(depth) }()
		panic(depth)
	default:
		done := make(chan bool)
		go func() { descend(depth); close(done) }()
		<-done
	}
}

func main() {
	seed, _ := strconv.Atoi(os.Args[1])
	dice = rand.New(rand.NewSource(int64(seed)))
	calls, _ := strconv.Atoi(os.Args[2])
	for range calls {
		descend(dice.Intn(16))
	}
}
