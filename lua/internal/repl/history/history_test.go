package history

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"probescript/test/fixture"
)

func open(t *testing.T) (File, []string) {
	t.Helper()
	f, lines, err := Open()
	check(t, err)
	return f, lines
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func TestPlaceAndMode(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", "not/absolute")
	f, _ := open(t)
	check(t, f.Add("1 + 1"))
	if got := fixture.Sh(t, home+"/.local/state", "stat -c '%a %n' probescript probescript/*"); got != "700 probescript\n600 probescript/history\n" {
		t.Errorf("got %q", got)
	}
}

func TestBounds(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	f, _ := open(t)
	var old []string
	for i := range 1500 {
		old = append(old, fmt.Sprint(i))
	}
	check(t, os.WriteFile(string(f), []byte(strings.Join(old, "\n")+"\n\x1b[2J\n\xff\ncut sho"), 0o600))
	for _, line := range []string{"new", "new", " ", strings.Repeat("x", 4097)} {
		check(t, f.Add(line))
	}
	if _, got := open(t); !slices.Equal(got, append(old[502:], "cut sho", "new")) {
		t.Errorf("got %q", got)
	}
}

func TestWritersKeepEachOthersLines(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	var writers sync.WaitGroup
	for writer := range 4 {
		f, _ := open(t)
		writers.Go(func() {
			for i := range 25 {
				check(t, f.Add(fmt.Sprint(writer, i)))
			}
		})
	}
	writers.Wait()
	if _, got := open(t); len(got) != 100 {
		t.Errorf("%d of 100 lines were kept", len(got))
	}
}

func TestAnotherUsersHome(t *testing.T) {
	fixture.NeedRoot(t)
	home := t.TempDir()
	check(t, os.Chown(home, 65534, 65534))
	t.Setenv("XDG_STATE_HOME", filepath.Join(home, "state"))
	_, _, err := Open()
	if made, _ := os.ReadDir(home); err == nil || len(made) > 0 {
		t.Errorf("got %v, and made %v", err, made)
	}
}
