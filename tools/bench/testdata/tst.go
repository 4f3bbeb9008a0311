// Calls f with 1, 2, ... up to its argument, and prints the nanoseconds that the loop took.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

//go:noinline
func g(x int) int { return x + 1 }

// f makes a call, so it starts with a check of its stack.
//
//go:noinline
func f(x int) int { return g(x) + x }

// table is there for a probe to read.
var table = map[int]int{}

func main() {
	for i := 1; i <= 16; i++ {
		table[i] = 3 * i
	}
	calls, _ := strconv.Atoi(os.Args[1])
	start := time.Now()
	for x := 1; x <= calls; x++ {
		f(x)
	}
	fmt.Printf("loop took %d ns\n", time.Since(start).Nanoseconds())
}
