package runtime

import (
	"os"
	"slices"
	"strings"
	"time"

	"probescript/resolver"
	"probescript/runtime/internal/process"
	"probescript/runtime/internal/procfs"
)

// programs is Trace.Programs.
func (s *scope) programs() resolver.Programs {
	if !s.limited {
		return resolver.Programs{}
	}
	var roots, others, loaded fileList
	var rootPIDs, otherPIDs []int
	for _, p := range s.tracker.Live() {
		program, mapped := s.tracker.Files(p.PID)
		started := slices.ContainsFunc(s.commands.running, func(c *Process) bool { return c.PID == p.PID })
		if started || slices.Contains(s.joined, p.PID) {
			if program == nil && !s.programless[p.PID] {
				program, mapped = s.awaitProgram(p.PID)
			}
			roots.add(program)
			rootPIDs = append(rootPIDs, p.PID)
		} else {
			others.add(program)
			otherPIDs = append(otherPIDs, p.PID)
		}
		for _, f := range mapped {
			loaded.add(f)
		}
	}
	if roots == nil {
		roots, rootPIDs = others, otherPIDs
	}
	return resolver.Programs{Executables: roots, Loaded: loaded, Settings: settingsOf(rootPIDs)}
}

// awaitProgram returns the files of a process that showed no program, as one does in the middle of an exec.
func (s *scope) awaitProgram(pid int) (program *process.File, mapped []*process.File) {
	for range 100 {
		time.Sleep(time.Millisecond)
		if program, mapped = s.tracker.Files(pid); program != nil {
			return program, mapped
		}
	}
	s.programless[pid] = true
	return nil, mapped
}

type fileList []resolver.File

func (l *fileList) add(f *process.File) {
	if f == nil {
		return
	}
	if file := fileAt(f, f.Path()); !slices.Contains(*l, file) {
		*l = append(*l, file)
	}
}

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
