package image

import (
	"strings"
	"testing"

	"probescript/resolver/internal/lang/libc"
	"probescript/resolver/internal/target/debugfile"
	"probescript/test/fixture"
)

// The text of an errno is that of the program's own C library. It may be unknown only where musl has none.
func TestStrerrorOfEachLibc(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.c": `#include <stdio.h>
#include <string.h>
int main(void) { for (int i = 0; i < 140; i++) puts(strerror(i)); }`})
	for _, compiler := range []string{"gcc", "gcc -static", "musl-gcc", "musl-gcc -static"} {
		program := strings.ReplaceAll(compiler, " ", "")
		texts := strings.Split(strings.TrimSpace(fixture.Sh(t, dir, compiler+" t.c -o "+program+" && ./"+program)), "\n")
		img, err := Open(dir+"/"+program, debugfile.Options{})
		fixture.Must(t, err)
		for code, want := range texts {
			if got, known := libc.Strerror(img.libc(), int32(code)); known && got != want || !known && want != "No error information" {
				t.Errorf("%s: errno %d is %q, want %q", compiler, code, got, want)
			}
		}
	}
}
