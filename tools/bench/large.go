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
	basePath    = flag.String("base", "", "the absolute `path` of an earlier probescript, to compare with on the large program")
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
			if _, err := b.output("env", "HOME="+os.Getenv("HOME"), "micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", release); err != nil {
				return err
			}
		}
		return os.Symlink(installed, path)
	})
}

// largeRows put one probe on traefik, and add up the bytes that it prints.
func (b *bench) largeRows() []row {
	const function = "os.(*File).Write"
	p := b.traefik()
	once := work{program: p, command: []string{p.path, "version"}}
	right := whole(func(text string) tally {
		printed, err := b.output(once.command...)
		if got := find(total, text); err != nil || len(got) != 1 || got[0] != strconv.Itoa(len(printed)) {
			return tally{wrong: 1}
		}
		return tally{}
	})
	script := fmt.Sprintf(`local total = agg.sum("total")
		probe("%s:%s", {"b"}, function(e) total:add(#e.b) end)`, p.path, function)
	ours := once.under(b.ours("-e", script), right)
	bpftrace := once.underEach(b.bpftraces(fmt.Sprintf(`uprobe:%s:%q { @total = sum(reg("cx")); }`, p.path, function)), right)

	// The shell's parent is the tracer.
	lasting := work{program: p, command: []string{"sh", "-c", p.path + " version; sleep 1; grep VmRSS /proc/$PPID/status"}}
	listed := whole(func(text string) tally {
		if !regexp.MustCompile(`(?m)^os\.Getenv +0x[0-9a-f]+ +os/env\.go:\d+$`).MatchString(text) {
			return tally{wrong: 1}
		}
		return tally{}
	})
	rows := []row{
		{"large Go, time", wall, ours, bpftrace, noTarget},
		{"large Go, memory while tracing", peak, lasting.under(atItsEnd(b.ours("-e", script)), right), nil, 150},
		{"large Go, memory of list", peak, once.under(b.listing(p.path+":os.Get*"), listed), nil, 270},
	}
	if *basePath != "" {
		earlier := func(command []string) (outcome, error) {
			return b.execute(append([]string{*basePath, "-o", results, "-e", script, "--"}, command...)...)
		}
		rows = append(rows, row{"large Go, time, base", wall, ours, []*trial{once.under(tracer{"the base", true, earlier}, right)}, 0.5})
	}
	return rows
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
