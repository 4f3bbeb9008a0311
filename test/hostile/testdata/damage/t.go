package main

type node struct {
	key  int
	name string
	tags []any
	next *node
}

var sink int

func note(what int) { sink += what }

//go:noinline
func walk(n *node, err error, depth int) (sum int) {
	for ; n != nil && err == nil; n = n.next {
		sum += n.key * depth
		note(sum)
	}
	return sum
}

func main() { walk(&node{}, nil, sink) }
