package main

import "testing"

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"4096": 4096, "512k": 524288, "64M": 67108864, "2G": 2147483648,
		"": 0, "M": 0, "0": 0, "-1K": 0, "1.5M": 0, "1MK": 0, "99999999999G": 0,
	} {
		if got, err := parseSize(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("parseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}
