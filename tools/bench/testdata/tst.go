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

func main() {
	calls, _ := strconv.Atoi(os.Args[1])
	start := time.Now()
	for x := 1; x <= calls; x++ {
		f(x)
	}
	fmt.Printf("loop took %d ns\n", time.Since(start).Nanoseconds())
}
