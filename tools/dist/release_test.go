package main

import (
	"strings"
	"testing"

	"probescript/test/fixture"
)

// commit needs none of the user's settings.
const commit = `GIT_COMMITTER_DATE=2026-01-02T03:04:05Z git -c user.name=test -c user.email= -c commit.gpgsign=false commit -q --allow-empty -m test`

func TestVersionsRise(t *testing.T) {
	dir, last := fixture.Dir(t, map[string]string{"go.mod": "module m\n"}), "0~"
	for _, step := range []struct{ script, want string }{
		{"true", "0~archive"},
		{"git init -q; git add go.mod; " + commit, "0~git20260102.030405.HASH"},
		{"git tag v1.2.0-rc1", "1.2.0~rc1"},
		{commit + "; git tag v1.2.0", "1.2.0"},
		{commit, "1.2.0+git20260102.030405.HASH"},
		{"echo >>go.mod", "1.2.0+git20260102.030405.HASH+modified"},
	} {
		hash := fixture.Sh(t, dir, step.script+"; if test -e .git; then git rev-parse HEAD | head -c 7; fi")
		r, err := describe(dir)
		if want := strings.Replace(step.want, "HASH", hash, 1); err != nil || r.version != want {
			t.Fatalf("after %s: %q, %v; want %q", step.script, r.version, err, want)
		}
		fixture.Sh(t, dir, "dpkg --validate-version "+r.version+"; dpkg --compare-versions "+last+" lt "+r.version)
		last = r.version
	}
}
