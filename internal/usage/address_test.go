package usage

import "testing"

func TestOnlyAGivenHostLeavesLoopback(t *testing.T) {
	for given, want := range map[string]string{
		"9100": "127.0.0.1:9100", ":9100": "127.0.0.1:9100", "[]:9100": "127.0.0.1:9100",
		"0.0.0.0:9100": "0.0.0.0:9100", "[::1]:9100": "[::1]:9100",
		"": "", ":": "", "localhost": "", "65536": "", "-1": "", "::1": "",
	} {
		if got, err := MetricsAddress(given); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v; want %q", given, got, err, want)
		}
	}
}
