package main

type Stack[T any] struct{ items []T }

//go:noinline
func Same[T any](v T, n int) T {
	//> main.Same
	//  v => 5 | "five"
	//  n => 1 | 2
	//  $arg2 => 1 | 2
	//> main.Same%return
	//  $retval => 5 | "five"
	return v
}

//go:noinline
func (s *Stack[T]) Push(item T) {
	//> main.(*Stack).Push%return
	//  item => "top"
	//  $exit(s.items) => {"top"}
	s.items = append(s.items, item)
}

type Pair[K comparable, V any] struct {
	Key   K
	Value V
}

//go:noinline
func (p Pair[K, V]) Swap(extra ...V) (V, K) {
	//> main.Pair.Swap%return
	//  p => {Key="k", Value=7}
	//  extra => {8, 9}
	//  $retval => {7, "k", n=2}
	return p.Value, p.Key
}

func main() {
	Same(5, 1)
	Same("five", 2)
	new(Stack[string]).Push("top")
	Pair[string, int]{"k", 7}.Swap(8, 9)
}
