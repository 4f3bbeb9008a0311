package debugfile

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"probescript/test/fixture"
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
	source := find(t, dir+"/t", Options{}).Source(dir + "/t.c")
	if got := fixture.Sh(t, dir, "cmp t.c '"+source+"' && echo same"); got != "same\n" || !strings.HasPrefix(source, dir+"/debuginfod_client/") {
		t.Errorf("the source is at %q", source)
	}
	stop()
	if again := find(t, dir+"/t", Options{}).Source(dir + "/t.c"); again != source {
		t.Errorf("without the server, the source is at %q", again)
	}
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
	t.Setenv("DEBUGINFOD_RETRY_LIMIT", "0")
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

func TestTheSettingsOfElfutils(t *testing.T) {
	dir := build(t, compile+separate+`mkdir -p "store/a b/buildid/c0ffee12"; mv t.dbg "store/a b/buildid/c0ffee12/debuginfo"
		printf 'X-Token: secret\r\n  \nUser-Agent: mine\n' >headers; echo secret >bad`)
	var failures, requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); {
		case strings.HasPrefix(r.URL.Path, "/closed") && (r.Header.Get("X-Token") != "secret" || r.UserAgent() != "mine"):
			http.NotFound(w, r)
		case strings.HasPrefix(r.URL.Path, "/slow"):
			<-r.Context().Done()
		case strings.HasPrefix(r.URL.Path, "/sly"):
			http.Redirect(w, r, "file://"+dir+"/store/a%20b/buildid/c0ffee12/debuginfo", http.StatusFound)
		case failures.Add(-1) >= 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			http.ServeFile(w, r, dir+"/store/a b/buildid/c0ffee12/debuginfo")
		}
	}))
	defer server.Close()
	for name, c := range map[string]struct {
		url, variable, value string
		failures, requests   int32
		says                 string
	}{
		"a folder":           {url: "file://" + dir + "/store/a%20b/"},
		"an empty folder":    {url: "file://" + dir + "/store", says: "/store/buildid/c0ffee12/debuginfo"},
		"a redirect to one":  {url: server.URL + "/sly", requests: 3, says: "unsupported protocol"},
		"headers":            {url: server.URL + "/closed", variable: "HEADERS_FILE", value: dir + "/headers", requests: 1},
		"none, and no retry": {url: server.URL + "/closed", requests: 1, says: "/closed/buildid/"},
		"bad headers":        {url: server.URL, variable: "HEADERS_FILE", value: dir + "/bad", says: "(line 1 of DEBUGINFOD_HEADERS_FILE is not"},
		"two retries":        {url: server.URL, failures: 2, requests: 3},
		"and no more":        {url: server.URL, failures: 3, requests: 3, says: "503"},
		"unless asked for":   {url: server.URL, variable: "RETRY_LIMIT", value: "5", failures: 5, requests: 6},
		"a limit on time":    {url: server.URL + "/slow", variable: "MAXTIME", value: "1", requests: 3, says: "raise DEBUGINFOD_MAXTIME"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
			t.Setenv("DEBUGINFOD_URLS", c.url)
			t.Setenv("DEBUGINFOD_"+c.variable, c.value)
			failures.Store(c.failures)
			requests.Store(0)
			in := find(t, dir+"/t", Options{})
			d, err := in.DWARF()
			if missing := strings.Join(in.Missing(), "\n"); err != nil || (d == nil) != (c.says != "") || !strings.Contains(missing, c.says) ||
				requests.Load() != c.requests {
				t.Errorf("after %d requests it has DWARF: %v (%v), and missed %s", requests.Load(), d != nil, err, missing)
			}
		})
	}
}

func TestZeroMeansNoLimit(t *testing.T) {
	t.Setenv("DEBUGINFOD_URLS", "file:///")
	for _, none := range []string{"0", "-1"} {
		t.Setenv("DEBUGINFOD_TIMEOUT", none)
		t.Setenv("DEBUGINFOD_MAXSIZE", none)
		if d := debuginfodFromEnv(nil); d.timeout < 1000*time.Hour || d.maxSize < 1<<50 {
			t.Errorf("%s gives a timeout of %v and a size of %d", none, d.timeout, d.maxSize)
		}
	}
}

func TestASourcesNameIsEscaped(t *testing.T) {
	got, err := locate("host/under/", "ab/source/src/c++ lib/a?b#c%.cc")
	if want := "http://host/under/buildid/ab/source/src/c%2B%2B%20lib/a%3Fb%23c%25.cc"; err != nil || got.String() != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}
