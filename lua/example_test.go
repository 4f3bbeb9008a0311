package lua_test

import (
	"fmt"

	"probescript/lua"
)

// A script traces a shell's call of chdir. Without privileges, the trace uses ptrace.
func ExampleRun() {
	const source = `probe("libc:chdir", {"path=$arg1:string"}, function(e) print(arg[1], e.path) end)`
	status := lua.Run(lua.Config{
		Script:  &lua.Script{Name: "example", Source: []byte(source)},
		Args:    []string{"entering"},
		Command: []string{"sh", "-c", "cd /dev; exit 3"},
		Quiet:   true,
	})
	fmt.Println("status", status)
	// Output:
	// entering	/dev
	// status 3
}
