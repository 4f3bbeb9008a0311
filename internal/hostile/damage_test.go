package hostile

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"probescript/internal/fixture"
)

var seed = flag.Uint64("seed", 1, "chooses the damage to the binaries")

// builds say how many of the 1,000 binaries come from each file.
var builds = []struct {
	name, file, script string
	count              int
}{
	{"gcc", "t", "gcc -g -O2 -o t t.c", 170},
	{"gcc DWARF 4", "t", "gcc -gdwarf-4 -O0 -o t t.c", 100},
	{"clang", "t", "clang -g -O2 -fuse-ld=lld -o t t.c", 130},
	{"C++", "t", "g++ -g -O2 -o t t.cc", 120},
	{"i386 zlib", "t", "i686-linux-gnu-gcc -g -gz -O2 $SDT -o t t.c", 40},
	{"zstd", "t", "gcc -g -O2 -o t t.c; objcopy --compress-debug-sections=zstd t", 40},
	{"arm64", "t", "aarch64-linux-gnu-gcc -g -O2 $SDT -o t t.c", 60},
	{"Thumb", "t", "arm-linux-gnueabihf-gcc -g -O2 -mthumb $SDT -o t t.c", 50},
	{"split", "t.dwo", "gcc -g -gsplit-dwarf -O2 -c t.c; gcc -o t t.o", 40},
	{"MiniDebugInfo", "t", "gcc -O2 -o t t.c; xz -k t; strip t; objcopy --add-section .gnu_debugdata=t.xz t", 30},
	{"module", "t.ko", "gcc -g -O2 -DMODULE -c -fno-pic -mcmodel=kernel -o t.ko t.c", 80},
	{"xz module", "t.ko.xz", "gcc -g -O2 -DMODULE -c -fno-pic -mcmodel=kernel -o t.ko t.c; xz t.ko", 10},
	{"Rust", "t", "rustc -g -C opt-level=1 -C panic=abort --crate-type cdylib --emit obj t.rs; gcc -shared -o t t.o", 90},
	{"Go", "t", "go build -ldflags=-compressdwarf=false -o t t.go", 20},
	{"stripped Go", "t", "go build -ldflags='-s -w' -o t t.go", 20},
}

// unclean matches what a crash prints, and the control characters with which a file could drive a terminal.
var unclean = regexp.MustCompile(`internal error|goroutine \d+|fatal error|panic: |%!\w\(|[\x00-\x08\x0b-\x1f\x7f]`)

func TestDamagedBinariesGiveAResultOrAClearError(t *testing.T) {
	fixture.Need(t, "prlimit")
	for index, build := range builds {
		t.Run(build.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS("testdata/damage")); err != nil {
				t.Fatal(err)
			}
			fixture.Sh(t, dir, `SDT="-idirafter /usr/include/$(gcc -print-multiarch)"; `+build.script)
			path, target := filepath.Join(dir, build.file), "./"+build.file
			if build.file == "t.dwo" {
				target = "./t"
			}
			capped(t, dir, "ask.lua", "list", target+":*walk").gives(t, 0, "list: true")
			sound, refused := examine(t, path), 0
			for round := range build.count {
				random := rand.New(rand.NewPCG(*seed, uint64(index<<16|round)))
				image, what := sound.damage(random)
				if err := os.WriteFile(path, image, 0o600); err != nil {
					t.Fatal(err)
				}
				asked := questions(target, random)
				// Starting takes longer than answering, so one run asks all, and the subcommands take turns.
				for _, args := range [][]string{slices.Concat([]string{"-q", "ask.lua"}, slices.Concat(asked...)), asked[round%len(asked)]} {
					o := capped(t, dir, args...)
					found := unclean.FindString(o.stdout + o.stderr)
					if o.status == 1 && o.stderr != "" && args[0] != "-q" {
						refused++
					} else if o.status != 0 {
						found = fmt.Sprint("status ", o.status)
					}
					if found != "" {
						t.Errorf("%s: %q gave %q on %s\n%.2000s", what, args, found, keep(t, image, round, build.file), o.stderr)
					}
				}
			}
			if refused == 0 {
				t.Error("no damage was noticed")
			}
		})
	}
}

func questions(target string, random *rand.Rand) [][]string {
	one := func(points ...string) string { return target + ":" + points[random.IntN(len(points))] }
	return [][]string{
		{"list", one("*", "*", "%*:*")},
		{"vars", one("*walk", "*note", "*walk:4", "*walk%return")},
		{"define", one("*walk", "*walk:3", "*walk%return", "%t:done"), "$vars"},
		{"lines", one("*walk", "*walk", "*note")},
	}
}

// keep saves a file that failed, where go test -artifacts leaves it, and returns its path.
func keep(t *testing.T, image []byte, round int, name string) string {
	t.Helper()
	path := filepath.Join(t.ArtifactDir(), fmt.Sprintf("%d-%s", round, name))
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
