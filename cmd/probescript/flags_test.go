package main

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"probescript/internal/usage"
	"probescript/runtime"
)

func TestUsageAgreesWithTheCommand(t *testing.T) {
	o := new(options)
	flags, targets := o.flags(), o.targets()
	for _, flag := range usage.Flags(runtime.Backends()) {
		if defined := flags.Lookup(flag.Name); defined == nil {
			t.Errorf("%s has no target", flag)
		} else if (defined.Value.Type() == "bool") != (flag.Value == "") {
			t.Errorf("%s sets a %s, and its value is named %q", flag, defined.Value.Type(), flag.Value)
		}
		delete(targets, flag.Name)
	}
	for name := range targets {
		t.Errorf("usage.Flags lacks %s", name)
	}
	var listed []string
	for _, form := range usage.Forms {
		if form.Subcommand != "" {
			listed = append(listed, form.Subcommand)
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(maps.Keys(subcommands))) {
		t.Errorf("usage.Forms has the subcommands %q, and the command %q", listed, slices.Sorted(maps.Keys(subcommands)))
	}
	if want := "auto, " + strings.Join(runtime.Backends(), ", ") + ";"; !strings.Contains(usage.Text(runtime.Backends()), want) {
		t.Errorf("the help does not offer the back ends %q", want)
	}
}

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
