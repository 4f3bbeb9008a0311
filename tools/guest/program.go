package guest

import (
	"path/filepath"
	"regexp"
	"runtime"
)

// Program fetches a program's package of that name from a release of Debian, with all that it depends on, unless they
// are in the cache. It returns the command that runs the program on this machine, through the release's own loader.
func Program(suite, name string) ([]string, error) {
	a := archive{suite, runtime.GOARCH}
	root, err := cached(name+"-"+suite+"-"+a.arch, func(dir string) error {
		plan, err := a.apt(dir, "apt-get", "install", "--simulate", "--no-install-recommends", name)
		if err != nil {
			return err
		}
		for _, match := range regexp.MustCompile(`(?m)^Inst (\S+)`).FindAllStringSubmatch(plan, -1) {
			if err := a.unpack(dir, match[1]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	loader, err := only(root, "usr/lib/*/ld-linux-*.so.?")
	if err != nil {
		return nil, err
	}
	return []string{loader, "--library-path", filepath.Dir(loader), filepath.Join(root, "usr/bin", name)}, nil
}

// Package fetches a package of Debian for the kernel's release and CPU, unless it is in the cache. It returns the folder in
// which that is unpacked, without what it depends on.
func (k Kernel) Package(name string) (string, error) {
	a := archives[k]
	return cached(name+"-"+a.suite+"-"+a.arch, func(dir string) error { return a.unpack(dir, name) })
}
