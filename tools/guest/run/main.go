// Run boots a guest, runs a shell script in it, and ends with the script's status. From inside the repository:
//
//	go run ./tools/guest/run -kernel arm64-6.1 -dir DIR -modules nf_nat 'uname -a; probescript doctor'
//	go run ./tools/guest/run -kernel arm64-6.1 -test ./tracefs './test -test.v'
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"probescript/tools/guest"
)

func main() {
	status, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func run() (int, error) {
	g := guest.Guest{Files: map[string]string{}, Stdout: os.Stdout, Stderr: os.Stderr}
	kernel := flag.String("kernel", string(guest.AMD64), fmt.Sprintf("%s, %s or %s", guest.AMD64, guest.ARM64, guest.AMD64New))
	flag.Func("dir", "a `folder` whose content the script finds where it starts", func(dir string) error {
		g.Files["."] = dir
		return nil
	})
	flag.Func("file", "a file or folder to add, as `HOST[=GUEST]`; may be repeated", func(pair string) error {
		host, name, named := strings.Cut(pair, "=")
		if !named {
			name = filepath.Base(host)
		}
		g.Files[name] = host
		return nil
	})
	flag.Func("command", "a probescript `binary` to use, in place of building one", func(path string) error {
		g.Files[guest.Command] = path
		return nil
	})
	flag.Func("modules", "the kernel's modules to load, as `a,b`", func(list string) error {
		g.Modules = strings.Split(list, ",")
		return nil
	})
	flag.IntVar(&g.CPUs, "cpus", 1, "the number of CPUs")
	flag.BoolVar(&g.SignsPointers, "pac", false, "give an arm64 guest pointer authentication and branch target checks")
	debug := flag.Bool("debug", false, "add vmlinux and nf_nat.ko with DWARF, under /usr/lib/debug")
	test := flag.String("test", "", "a Go `package` whose tests to add as ./test")
	kbuild := flag.String("kbuild", "", "a `folder` of module sources to build for the kernel and add as ./module")
	user := flag.Uint("user", 0, "the user `id` that runs the script; nobody is 65534")
	limit := flag.Duration("limit", 2*time.Minute, "the script's time limit")
	flag.Parse()
	if flag.NArg() != 1 {
		return 0, errors.New("give one shell script after the flags; -h lists them")
	}
	g.Kernel = guest.Kernel(*kernel)

	scratch, err := os.MkdirTemp("", "guest")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if *debug {
		if g.Files["/usr/lib/debug"], err = g.Kernel.Debug(); err != nil {
			return 0, err
		}
	}
	if *test != "" {
		g.Files["test"] = filepath.Join(scratch, "test")
		if err := g.Kernel.Go("test", "-c", "-o", g.Files["test"], *test); err != nil {
			return 0, err
		}
	}
	if *kbuild != "" {
		g.Files["module"] = filepath.Join(scratch, "module")
		if err := g.Kernel.BuildModules(*kbuild, g.Files["module"]); err != nil {
			return 0, err
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	results, err := g.Run(ctx, guest.Job{Script: flag.Arg(0), User: uint32(*user), Limit: *limit})
	if err != nil {
		return 0, err
	}
	if results[0].TimedOut {
		return 0, fmt.Errorf("the script did not end within %v; -limit gives it longer", *limit)
	}
	return results[0].Status, nil
}
