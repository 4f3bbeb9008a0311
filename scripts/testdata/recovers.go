// A panic leaves two calls, on a stack that has moved since they began.
package main

var sink int

//go:noinline
func padded(depth int) {
	var pad [200]int
	if pad[depth] = depth; depth > 0 {
		padded(depth - 1)
	} else {
		stepLeaf()
	}
	sink = pad[sink]
}

//go:noinline
func stepLeaf() { sink = 0 }

//go:noinline
func stepPanics(does bool) {
	if padded(50); does {
		panic(1)
	}
}

//go:noinline
func stepThrough() { stepPanics(true) }

//go:noinline
func recovers() {
	defer func() { _ = recover() }()
	stepThrough()
}

//go:noinline
func stepTop() {
	recovers()
	padded(5)
}

func main() { stepTop() }
