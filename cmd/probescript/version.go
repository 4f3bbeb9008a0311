package main

import (
	"runtime/debug"
)

// version names the commit that the program was built from, as the go command recorded it. doctor probes it.
//
//go:noinline
func version() string {
	vcs := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			vcs[setting.Key] = setting.Value
		}
	}
	if vcs["vcs.revision"] == "" {
		return "(no commit was recorded: built outside git, or with -buildvcs=false)"
	}
	text := vcs["vcs.revision"] + " " + vcs["vcs.time"]
	if vcs["vcs.modified"] == "true" {
		text += " (modified)"
	}
	return text
}
