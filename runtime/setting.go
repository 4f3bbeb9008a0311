package runtime

import (
	"os"
	"slices"
	"strings"

	"probescript/resolver"
	"probescript/runtime/internal/process"
	"probescript/runtime/internal/procfs"
)

// fileAt describes a mapped file, which path opens, as its process knows it.
func fileAt(f *process.File, path string) resolver.File {
	root := f.Root()
	return resolver.File{Name: root.Inside(f.Name), Path: path, Root: root.Path()}
}

// settingsOf returns the distinct settings of some traced processes. Their files keep their roots open.
func settingsOf(pids []int) (settings []resolver.Setting) {
	for _, pid := range pids {
		dir, root := procfs.Dir(pid), process.RootOf(pid)
		folder, err := os.Readlink(dir + "/cwd")
		if err != nil {
			continue
		}
		environment, _ := os.ReadFile(dir + "/environ")
		s := resolver.Setting{Root: root.Path(), Dir: root.Inside(folder), Env: strings.Split(string(environment), "\x00")}
		if !slices.ContainsFunc(settings, func(o resolver.Setting) bool {
			return o.Root == s.Root && o.Dir == s.Dir && slices.Equal(o.Env, s.Env)
		}) {
			settings = append(settings, s)
		}
	}
	return settings
}
