package main

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"probescript/test/fixture"
)

func TestADownloadIsShownOnce(t *testing.T) {
	dir := filepath.Dir(fixture.C(t, "gcc -g -Wl,--build-id=0xfeedface", "int main(int argc, char **argv) { return argc; }"))
	fixture.Sh(t, dir, "mkdir -p buildid/feedface; objcopy --only-keep-debug t buildid/feedface/debuginfo; strip t")
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	for _, progress := range []string{`\A(download.*\n)+\z`, `\A\z`} {
		var stderr strings.Builder
		cmd := exec.Command("probescript", "vars", dir+"/t:main")
		cmd.Stderr = &stderr
		if out, err := cmd.Output(); err != nil || !strings.Contains(string(out), "argc") || !regexp.MustCompile(progress).MatchString(stderr.String()) {
			t.Errorf("%v\n%s\nstderr, which should match %s:\n%s", err, out, progress, &stderr)
		}
	}
}
