package hostile

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"probescript/test/fixture"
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

// points has what each question may be asked of. Lua can ask all but define.
var points = map[string][]string{
	"list":   {"*", "*", "%*:*"},
	"vars":   {"*walk", "*note", "*walk:4", "*walk%return"},
	"lines":  {"*walk", "*walk", "*note"},
	"define": {"*walk", "*walk:3", "*walk%return", "%t:done"},
}

var inLua = []string{"list", "vars", "lines"}

func TestThereAreAThousandBinaries(t *testing.T) {
	total := 0
	for _, build := range builds {
		total += build.count
	}
	if total != 1000 {
		t.Errorf("there are %d", total)
	}
}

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
			path, target := filepath.Join(dir, build.file), "./"+build.file+":"
			if build.file == "t.dwo" {
				target = "./t:"
			}
			sound, answers, noticed := examine(t, path), soundAnswers(t, dir, target), 0
			for round := range build.count {
				random := rand.New(rand.NewPCG(*seed, uint64(index<<16|round)))
				image, what := sound.damage(random)
				for bytes.Equal(image, sound.image) {
					image, what = sound.damage(random)
				}
				if err := os.WriteFile(path, image, 0o600); err != nil {
					t.Fatal(err)
				}
				for _, args := range runs(target, round, random) {
					o := capped(t, dir, args...)
					if found := fault(args, o); found != "" {
						t.Errorf("%s: %q gave %s on %s\n%.2000s", what, args, found, keep(t, image, round, build.file), o.stderr)
					}
					for line := range strings.Lines(o.stdout) {
						if question, ok := strings.CutSuffix(line, " is refused\n"); ok && strings.Contains(answers, question+" is answered\n") {
							noticed++
						}
					}
				}
			}
			if noticed == 0 {
				t.Error("no question was refused that the sound file answers")
			}
		})
	}
}

// soundAnswers asks the file before it is damaged, and returns what ask.lua prints for every question that it can ask.
func soundAnswers(t *testing.T, dir, target string) string {
	t.Helper()
	capped(t, dir, "define", target+"*walk", "$vars").gives(t, 0, "p:probe")
	args := []string{"ask.lua"}
	for _, word := range inLua {
		for _, point := range points[word] {
			args = append(args, word, target+point)
		}
	}
	o := capped(t, dir, args...)
	o.gives(t, 0, "list "+target+"* is answered")
	o.gives(t, 0, "vars "+target+"*walk is answered")
	return o.stdout
}

// runs returns the command lines that put all four questions to one file. Starting takes longer than answering, so a
// script asks those that it can, and their own subcommands only take a turn at every fourth file.
func runs(target string, round int, random *rand.Rand) [][]string {
	question := func(word string) []string {
		return []string{word, target + points[word][random.IntN(len(points[word]))]}
	}
	script := []string{"-q", "ask.lua"}
	for _, word := range inLua {
		script = append(script, question(word)...)
	}
	all := [][]string{script, append(question("define"), "$vars")}
	if round%4 == 0 {
		all = append(all, question(inLua[round/4%len(inLua)]))
	}
	return all
}

// verdict matches a question of ask.lua that has an answer, or an error with words in it.
var verdict = regexp.MustCompile(`(?m) is answered$| is refused\n.*ask\.lua:\d+: .*\w \w`)

// fault says why a run gave neither a result nor a clear error, or is "".
func fault(args []string, o outcome) string {
	isScript := args[0] == "-q"
	switch found := unclean.FindString(o.stdout + o.stderr); {
	case found != "":
		return strconv.Quote(found)
	case o.status == 1 && !isScript && refusal.MatchString(o.stderr):
	case o.status != 0:
		return fmt.Sprint("status ", o.status)
	case isScript && len(verdict.FindAllString(o.stdout, -1)) != len(inLua):
		return "no word on some question"
	case !isScript && o.stdout+o.stderr == "":
		return "nothing"
	}
	return ""
}

// refusal matches an error of probescript's own, which follows a line of progress if the look-up was slow.
var refusal = regexp.MustCompile(`^(reading debug information for .* \.\.\.\n)?probescript: `)

// keep saves a file that failed, where go test -artifacts leaves it, and returns its path.
func keep(t *testing.T, image []byte, round int, name string) string {
	t.Helper()
	path := filepath.Join(t.ArtifactDir(), fmt.Sprintf("%d-%s", round, name))
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
