package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var licenseName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([.-](md|txt|mit|apache))?$`)

// addLicenses adds the licences and notices of Go and of each module that is linked in: those in the folder of a linked
// package, or above it. A module that has none is an error.
func (r release) addLicenses(files tree, env []string) error {
	const format = `{{if .Standard}}go{{"\t"}}{{.Root}}{{"\t"}}{{.Root}}` +
		`{{else if not .Module.Main}}{{.Module.Path}}{{"\t"}}{{.Module.Dir}}{{"\t"}}{{.Dir}}{{end}}`
	list, err := output(r.root, env, "go", "list", "-buildvcs=false", "-deps", "-f", format, "./cmd/probescript")
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(list, "\n") {
		fields := strings.Split(line, "\t")
		module, top, found := fields[0], fields[1], false
		for dir := fields[2]; strings.HasPrefix(dir, top); dir = filepath.Dir(dir) {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return err
			}
			for _, entry := range entries {
				if !licenseName.MatchString(entry.Name()) {
					continue
				}
				name := path.Join(docPath, "licenses", module, strings.TrimPrefix(dir, top), entry.Name())
				if files[name], err = os.ReadFile(filepath.Join(dir, entry.Name())); err != nil {
					return err
				}
				found = true
			}
		}
		if !found {
			return fmt.Errorf("%s is linked in, and %s has no licence to ship with it", module, top)
		}
	}
	return nil
}
