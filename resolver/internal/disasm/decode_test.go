package disasm

import (
	"debug/elf"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/test/fixture"
)

var listed = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\t([0-9a-f ]+)\t(\S+)[ \t]*(.*)$`)
var directTarget = regexp.MustCompile(`(?:^|, )([0-9a-f]+) <[^>]*>(?: +//.*)?$`)

// Each CPU's libc holds every kind of instruction that compilers and people write; objdump says where each ends and jumps.
func TestDecodeAgreesWithObjdump(t *testing.T) {
	for _, c := range []struct {
		tools string
		cpu   *arch.CPU
	}{{"x86_64-linux-gnu", arch.AMD64}, {"i686-linux-gnu", arch.I386}, {"aarch64-linux-gnu", arch.ARM64}, {"arm-linux-gnueabihf", arch.ARM}} {
		t.Run(c.cpu.Name, func(t *testing.T) {
			t.Parallel()
			program := fixture.C(t, c.tools+"-gcc -static -O2", "int main(void) { return 0; }")
			file, err := elf.Open(program)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			section := file.Section(".text")
			data, err := section.Data()
			if err != nil {
				t.Fatal(err)
			}
			mode := ModeNative
			text := Text{CPU: c.cpu, Mode: func(addr.Link) Mode { return mode }, Bytes: func(at addr.Link, n int) []byte {
				rest := data[uint64(at)-section.Addr:]
				return rest[:min(n, len(rest))]
			}}
			width := " --insn-width=16"
			if !text.isX86() {
				width = ""
			}
			rows := listed.FindAllStringSubmatch(fixture.Sh(t, ".", c.tools+"-objdump -d -j .text"+width+" "+program), -1)
			if len(rows) < 10000 {
				t.Fatalf("objdump listed only %d instructions", len(rows))
			}
			for _, row := range rows {
				at, _ := strconv.ParseUint(row[1], 16, 64)
				groups := strings.Fields(row[2])
				if row[3][0] == '.' || groups[0] == "9b" { // data; objdump joins fwait to what follows
					continue
				}
				if mode = ModeNative; c.cpu == arch.ARM && len(groups[0]) == 4 {
					mode = ModeThumb
				}
				in, ok := text.Decode(addr.Link(at))
				if !ok || len(in.Bytes) != len(strings.Join(groups, ""))/2 {
					t.Fatalf("%s: decoded % x, %v", row[0], in.Bytes, ok)
				}
				target := directTarget.FindStringSubmatch(row[4])
				if jumps := strings.HasPrefix(row[3], "j") && target != nil; jumps || in.Target != 0 && in.Flow != Call {
					if target == nil || strconv.FormatUint(uint64(in.Target), 16) != target[1] {
						t.Fatalf("%s: decoded the target %v", row[0], in.Target)
					}
				}
			}
		})
	}
}
