package runtime_test

import (
	"fmt"
	"log"

	"probescript/resolver"
	"probescript/runtime"
)

// The resolver finds chdir in a shell's C library, and a trace takes the events. Without privileges, it uses ptrace.
func Example() {
	command := runtime.Command{Argv: []string{"sh", "-c", "cd /dev; cd /proc"}}
	program, err := command.Executable()
	if err != nil {
		log.Fatal(err)
	}
	r := resolver.New(resolver.Config{})
	found, err := r.Resolve(resolver.Query{
		Spec:     "libc:chdir",
		Exprs:    []string{"path=$arg1:string"},
		Programs: resolver.Programs{Executables: []resolver.File{program}},
	})
	if err != nil {
		log.Fatal(err)
	}

	trace, err := runtime.New(runtime.Config{Resolver: r})
	if err != nil {
		log.Fatal(err)
	}
	defer trace.Close()
	if _, err := trace.Attach("chdir", found.Sites); err != nil {
		log.Fatal(err)
	}
	if _, err := trace.Start(command); err != nil {
		log.Fatal(err)
	}
	for !trace.Ended() {
		<-trace.Ready()
		for e := range trace.Events() {
			if path := e.Value(0); path.Why.Code != "" {
				fmt.Println(path.Why.Sentence)
			} else {
				fmt.Println(e.Probe().Name, path.Text)
			}
		}
	}
	// Output:
	// chdir /dev
	// chdir /proc
}
