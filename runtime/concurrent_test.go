package runtime

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"probescript/internal/value"
	"probescript/resolver"
	"probescript/test/fixture"
)

// Each call of leaf has a type and a caller of its own, which are first looked into when its event is read.
func manyCallers(count int) string {
	source := "package main\n//go:noinline\nfunc leaf(n int, v any) { sink = v }\nvar sink any\n"
	calls := ""
	for n := range count {
		source += fmt.Sprintf("type t%d struct{ a, b int }\n//go:noinline\nfunc f%[1]d() { leaf(%[1]d, &t%[1]d{%[1]d, 1}) }\n", n)
		calls += fmt.Sprintf("f%d(); ", n)
	}
	return source + "func main() { " + calls + "}\n"
}

// readEverywhere has four goroutines judge each event of a command, while this one resolves, and then closes the trace.
func readEverywhere(t *testing.T, spec string, exprs, argv []string, resolve func(n int) resolver.Query, judge func(*Event)) (events int) {
	trace, err := New(Config{})
	check(t, err)
	found, err := trace.config.Resolver.Resolve(resolver.Query{Spec: spec, Exprs: exprs})
	check(t, err)
	_, err = trace.Attach("read", found.Sites)
	check(t, err)
	_, err = trace.Start(Command{Argv: argv})
	check(t, err)
	var readers sync.WaitGroup
	defer readers.Wait()
	for timeout := time.After(patience); !trace.Ended(); {
		select {
		case <-trace.Ready():
		case <-timeout:
			t.Fatalf("still waiting after %d events", events)
		}
		for e := range trace.Events() {
			for range 4 {
				readers.Go(func() { judge(e) })
			}
			_, err := trace.config.Resolver.Resolve(resolve(events))
			check(t, err)
			events++
		}
	}
	check(t, trace.Close())
	return events
}

func functionOf(frame value.Value) string { return frame.Members[0].Value.Text }

func TestAnyGoroutineReadsStacksAndInterfaces(t *testing.T) {
	fixture.NeedRoot(t)
	const count = 40
	dir := fixture.Dir(t, map[string]string{"t.go": manyCallers(count)})
	fixture.Sh(t, dir, "go build -o t t.go")
	caller := func(n int) resolver.Query { return resolver.Query{Spec: fmt.Sprintf("%s/t:main.f%d", dir, n)} }
	events := readEverywhere(t, dir+"/t:main.leaf", []string{"n", "v", "$stack"}, []string{dir + "/t"}, caller, func(e *Event) {
		n, v, stack := e.Value(0).Bits, e.Value(1), e.Value(2)
		if len(v.Members) != 2 || v.Members[0].Value.Text != fmt.Sprint("*main.t", n) {
			t.Errorf("call %d has the argument %+v", n, v)
		}
		if len(stack.Items) < 3 || functionOf(stack.Items[1]) != fmt.Sprint("main.f", n) {
			t.Errorf("call %d has the stack %+v", n, stack)
		}
	})
	want(t, "the events", []int{events}, count)
}

func TestAnyGoroutineReadsKernelStacks(t *testing.T) {
	fixture.NeedRoot(t)
	const spec = "tracepoint:sched:sched_process_exec"
	again := func(int) resolver.Query { return resolver.Query{Spec: spec, Exprs: onlyStack} }
	events := readEverywhere(t, spec, onlyStack, []string{"env", "env", "env", "true"}, again, func(e *Event) {
		if stack := e.Value(0); len(stack.Items) == 0 || functionOf(stack.Items[0]) == "" {
			t.Errorf("the stack is %+v", stack)
		}
	})
	want(t, "the events", []int{events}, 3)
}
