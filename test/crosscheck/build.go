package crosscheck

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// build is one way to compile a program.
type build struct {
	compiler, level, cpu string
	dwarf                int
}

func (b build) String() string {
	return fmt.Sprintf("%s%s-dwarf%d-%s", b.compiler, b.level, b.dwarf, b.cpu)
}

func builds() []build {
	var list []build
	for _, compiler := range []string{"gcc", "clang"} {
		for _, level := range []string{"-O0", "-O1", "-O2", "-Os"} {
			for _, cpu := range []string{"x86-64", "i386"} {
				list = append(list, build{compiler, level, cpu, 4}, build{compiler, level, cpu, 5})
			}
		}
	}
	return list
}

// hasMarkers says that is_stmt rows mark where statements begin, and not merely where the line changes.
func (b build) hasMarkers() bool { return b.compiler == "gcc" && b.level != "-O0" }

func (b build) command() []string {
	argv := map[string][]string{
		"gcc x86-64": {"gcc"}, "gcc i386": {"i686-linux-gnu-gcc", "-static"},
		"clang x86-64": {"clang"}, "clang i386": {"clang", "--target=i686-linux-gnu", "-static"},
	}[b.compiler+" "+b.cpu]
	return append(argv, "-w", b.level, fmt.Sprint("-gdwarf-", b.dwarf), "-o", b.String(), "t.c", b.cpu+".o")
}

// run returns what a command prints on its two streams.
func run(dir string, argv ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	var out, messages strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &messages
	if err := cmd.Run(); err != nil {
		return "", "", fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, &messages)
	}
	return out.String(), messages.String(), nil
}

// subject is a program in its folder, with the truth about it.
type subject struct {
	*program
	dir string
	// passes holds those of each mark, and output is what the plain program prints.
	passes [][]event
	output string
}

// prepare writes a program's files into a new folder, and runs its recording text.
func prepare(p *program, dir string) (*subject, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for name, text := range map[string]string{
		"t.c": strings.Join(p.plain, "\n"), "truth.c": strings.Join(p.recording, "\n"), "library.c": library,
		"trace.lua": script(p), "read.py": gdbScript,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o644); err != nil {
			return nil, err
		}
	}
	out, _, err := run(dir, "sh", "-ec", `gcc -g -O1 -c -o x86-64.o library.c
		i686-linux-gnu-gcc -g -O1 -c -o i386.o library.c
		gcc -w -fsanitize=undefined -fno-sanitize-recover -o truth truth.c x86-64.o
		./truth`)
	if err != nil {
		return nil, err
	}
	records, end, _ := strings.Cut(out, "end ")
	passes, err := parseEvents(records, p.marks)
	return &subject{p, dir, passes, "end " + end}, err
}
