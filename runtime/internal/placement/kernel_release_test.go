package placement

import "testing"

func TestWhichReleasesFilterReturns(t *testing.T) {
	for release, want := range map[string]bool{
		"6.1.0-40-amd64": false, "6.11.0-29-generic": true, "6.12.13-amd64": true, "6.12.14": false, "6.12.43+deb13-amd64": false,
		"6.13-rc2": true, "6.13.2": true, "6.13.3": false, "6.14.0": false, "7.3": false, "": true,
	} {
		if got := releaseFiltersReturns(release); got != want {
			t.Errorf("%q: got %t", release, got)
		}
	}
}
