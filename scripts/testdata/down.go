package main

//go:noinline
func down(n int) int {
	if n == 0 {
		return 0
	}
	var pad [4000]byte // the stack grows, and so moves
	pad[n] = 1
	return down(n-1) + int(pad[n*n])
}

func main() {
	done := make(chan int)
	go func() { done <- down(2) }()
	<-done
}
