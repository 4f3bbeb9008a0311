package debugfile

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"probescript/internal/fixture"
)

// isolated reports whether the test has a network of its own, with only loopback. If not, it runs the test again in
// one: debuginfod cannot be told to listen on loopback alone.
func isolated(t *testing.T) bool {
	const marker = "PROBESCRIPT_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		fixture.Sh(t, ".", "ip link set lo up")
		return true
	}
	fixture.Need(t, "unshare", "ip", "debuginfod", "gcc", "dwz")
	if out, err := exec.Command("unshare", "-rn", "true").CombinedOutput(); err != nil {
		fixture.Lacks(t, "needs a network namespace: %s", out)
	}
	cmd := exec.Command("unshare", "-rn", os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m", "-test.v")
	cmd.Env = append(os.Environ(), marker+"=1")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// serve runs debuginfod on dir, and waits until it has indexed so many files.
func serve(t *testing.T, dir string, files int) (stop func()) {
	server := exec.Command("debuginfod", "-vvv", "-p", "8002", "-d", t.TempDir()+"/db", "-F", dir)
	log, err := server.StderrPipe()
	if server.Stdout = server.Stderr; err != nil || server.Start() != nil {
		t.Fatalf("debuginfod does not start: %v", err)
	}
	stop = func() { _, _ = server.Process.Kill(), server.Wait() }
	t.Cleanup(stop)
	defer time.AfterFunc(40*time.Second, func() { _ = server.Process.Kill() }).Stop()
	lines := bufio.NewScanner(log)
	for files > 0 && lines.Scan() {
		if strings.Contains(lines.Text(), "recorded buildid=") {
			files--
		}
	}
	if files > 0 {
		t.Fatal("debuginfod ended before it had indexed the files")
	}
	go func() {
		for lines.Scan() { // a full pipe would stop the server
			continue
		}
	}()
	return stop
}

func TestDebuginfod(t *testing.T) {
	if !isolated(t) {
		return
	}
	dir := build(t, compile+shared+separate+"mv t.dbg common d")
	stop := serve(t, dir+"/d", 2)
	t.Setenv("DEBUGINFOD_CACHE_PATH", "")
	t.Setenv("XDG_CACHE_HOME", dir)
	if d, err := find(t, dir+"/t", Options{}).DWARF(); d != nil || err != nil {
		t.Fatalf("without DEBUGINFOD_URLS: %v", err)
	}
	t.Setenv("DEBUGINFOD_URLS", "http://127.0.0.1:8002/")
	var progress []string
	checkWhole(t, find(t, dir+"/t", Options{Progress: func(line string) { progress = append(progress, line) }}))
	if text := strings.Join(progress, "\n"); strings.Count(text, "downloaded debug information for "+dir+"/t from 127.0.0.1:8002") != 2 {
		t.Errorf("the progress was %q", progress)
	}
	stop()
	if _, err := os.Stat(dir + "/debuginfod_client/c0ffee12/debuginfo"); err != nil {
		t.Error(err)
	}
	checkWhole(t, find(t, dir+"/t", Options{}))
}

func TestBadServersLeaveNothingInTheCache(t *testing.T) {
	dir := build(t, compile+separate+"gcc -g -o other t.c -Wl,--build-id=0xbad0; truncate -s 2M big")
	file := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, dir+"/"+name) }
	}
	t.Setenv("DEBUGINFOD_CACHE_PATH", dir+"/cache")
	t.Setenv("DEBUGINFOD_TIMEOUT", "1")
	t.Setenv("DEBUGINFOD_MAXSIZE", "1000000")
	for want, handler := range map[string]http.HandlerFunc{
		"/buildid/c0ffee12/debuginfo": http.NotFound,
		"(its build id is bad0":       file("other"),
		"(not an ELF file)":           file("t.c"),
		"raise DEBUGINFOD_MAXSIZE":    file("big"),
		"(HTTP status 500)":           func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"(unexpected EOF)":            func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
		"(it stalled for 1s)":         func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		server := httptest.NewServer(handler)
		t.Setenv("DEBUGINFOD_URLS", server.URL)
		in := find(t, dir+"/t", Options{})
		d, err := in.DWARF()
		server.Close()
		left, _ := filepath.Glob(dir + "/cache/*/*")
		if missing := in.Missing(); d != nil || err != nil || len(left) > 0 || !strings.Contains(missing[len(missing)-1], want) {
			t.Errorf("missing %q, want %q; the cache has %q (%v)", missing, want, left, err)
		}
	}
}
