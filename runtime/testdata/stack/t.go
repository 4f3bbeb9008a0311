package main

import "os"

var sink int

//go:noinline
func leaf(n int) {
	var pad [256]int
	pad[n&255] = n
	sink = pad[sink&255]
}

func folded(n int) {
	leaf(n)
}

type cart struct{ n int }

//go:noinline
func (c *cart) fill() {
	folded(c.n)
	folded(c.n + 1)
}

//go:noinline
func worker(done chan bool) {
	(&cart{7}).fill()
	done <- true
}

//go:noinline
func rescue() {
	leaf(9)
	os.Exit(0)
}

//go:noinline
func crash(at *int) {
	*at = 1
}

func main() {
	done := make(chan bool)
	go worker(done)
	<-done
	defer rescue()
	crash(nil)
}
