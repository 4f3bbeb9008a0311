package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var (
	traefikPath = flag.String("traefik", "", "the `path` of traefik, with its DWARF; by default micromamba gets it from conda-forge")
	basePath    = flag.String("base", "", "the `path` of an earlier probescript, to compare with on the large program; by default git gives its source")
)

// traefik is a Go program with 90 MB of code and 133 MB of compressed DWARF. It is kept in the user's cache.
func (b *bench) traefik() *program {
	const release = "traefik=3.7.1"
	return b.program("traefik", func(path string) error {
		if *traefikPath != "" {
			given, err := filepath.Abs(*traefikPath)
			return errors.Join(err, os.Symlink(given, path))
		}
		cache, err := os.UserCacheDir()
		if err != nil {
			return err
		}
		prefix := filepath.Join(cache, "probescript", strings.Replace(release, "=", "-", 1))
		installed := filepath.Join(prefix, "bin", "traefik")
		if _, err := os.Stat(installed); err != nil {
			if _, err := exec.LookPath("micromamba"); err != nil {
				return errors.Join(errors.ErrUnsupported, err)
			}
			if err := b.runAtHome("micromamba", "create", "-y", "-p", prefix,
				"--override-channels", "-c", "conda-forge", release); err != nil {
				return err
			}
		}
		return os.Symlink(installed, path)
	})
}

// base is the probescript of the last release.
func (b *bench) base() *program {
	const commit = "c90722f"
	return b.program("base", func(path string) error {
		if *basePath != "" {
			given, err := filepath.Abs(*basePath)
			return errors.Join(err, os.Symlink(given, path))
		}
		repository, source := filepath.Dir(b.examples), b.path("base-source")
		if err := b.runAtHome("git", "-c", "safe.directory="+repository, "-C", repository, "archive", "--prefix=base-source/", "-o", source+".tar", commit); err != nil {
			return errors.Join(errors.ErrUnsupported, err) // a tarball or a shallow clone lacks the commit
		}
		if _, err := b.output("tar", "-xf", source+".tar"); err != nil {
			return err
		}
		return b.runAtHome("CGO_ENABLED=0", "go", "-C", source, "build", "-buildvcs=false", "-o", path, "./cmd/probescript")
	})
}

// runAtHome runs a command with the user's own settings and caches. Its first words may set variables.
func (b *bench) runAtHome(argv ...string) error {
	_, err := b.output(append([]string{"env", "HOME=" + os.Getenv("HOME")}, argv...)...)
	return err
}

// largeRows put one probe on traefik, and add up the bytes that it prints.
func (b *bench) largeRows() []row {
	const function = "os.(*File).Write"
	p, base := b.traefik(), b.base()
	once := work{program: p, command: []string{p.path, "version"}}
	printedTimes := func(runs int) checker {
		return whole(func(text string) tally {
			printed, err := b.output(once.command...)
			if got := find(total, text); err != nil || len(got) != 1 || got[0] != strconv.Itoa(runs*len(printed)) {
				return tally{wrong: 1}
			}
			return tally{}
		})
	}
	right := printedTimes(1)
	summing := func(function, exprs, handler string) string {
		return fmt.Sprintf(`local total = agg.sum("total")
			probe("%s:%s", {%s}, function(e) %s end)`, p.path, function, exprs, handler)
	}
	script := summing(function, `"b"`, "total:add(#e.b)")
	ours := once.under(b.ours("-e", script), right)
	bpftrace := once.underEach(b.bpftraces(fmt.Sprintf(`uprobe:%s:%q { @total = sum(reg("cx")); }`, p.path, function)), right)
	released := once.under(tracer{"the base", true, func(command []string) (outcome, error) {
		if err := base.build(); err != nil {
			return outcome{}, err
		}
		return b.execute(append([]string{base.path, "-o", results, "-e", script, "--"}, command...)...)
	}}, right)

	// The second run's events are decoded after what the first needed has been released. The shell's parent is the tracer.
	twice := work{program: p, command: []string{"sh", "-c", `"$0" version; sleep 2; "$0" version; sleep 0.5; grep VmRSS /proc/$PPID/status`, p.path}}
	resident := func(script string, check checker) *trial { return twice.under(atItsEnd(b.ours("-e", script)), check) }
	withInterface := summing("text/template.(*Template).execute", `"wr"`, `if e.wr.type == "*os.File" and e.wr.value.file then total:add(1) end`)
	withStack := summing(function, `"b", "$stack"`, `for _, f in ipairs(e.stack) do if f.func == "main.main" then total:add(#e.b) end end`)

	listed := whole(func(text string) tally {
		if !regexp.MustCompile(`(?m)^os\.Getenv +0x[0-9a-f]+ +os/env\.go:\d+$`).MatchString(text) {
			return tally{wrong: 1}
		}
		return tally{}
	})
	return []row{
		{"large Go, time", wall, ours, bpftrace, noTarget},
		{"large Go, time, base", wall, ours, []*trial{released}, 0.5},
		{"large Go, memory while tracing", peak, resident(script, printedTimes(2)), nil, 150},
		{"large Go, memory with an interface", peak, resident(withInterface, sumOf(2, 2)), nil, 150},
		{"large Go, memory with $stack", peak, resident(withStack, printedTimes(2)), nil, 150},
		{"large Go, memory of list", peak, once.under(b.listing(p.path+":os.Get*"), listed), nil, 270},
	}
}

var residentSize = regexp.MustCompile(`VmRSS:\s+(\d{1,12}) kB`)

// atItsEnd takes for a tracer's peak the resident size that its command printed.
func atItsEnd(t tracer) tracer {
	trace := t.trace
	t.trace = func(command []string) (outcome, error) {
		out, err := trace(command)
		sizes := find(residentSize, out.stdout)
		if err != nil || len(sizes) != 1 {
			return out, errors.Join(err, fmt.Errorf("the command printed no resident size: %q", out.stdout))
		}
		kilobytes, _ := strconv.ParseInt(sizes[0], 10, 64) // it is all digits
		out.peak = kilobytes << 10
		return out, nil
	}
	return t
}

// listing runs the subcommand list, and no command.
func (b *bench) listing(spec string) tracer {
	return tracer{"probescript", true, func([]string) (outcome, error) { return b.execute(b.probescript, "-o", results, "list", spec) }}
}
