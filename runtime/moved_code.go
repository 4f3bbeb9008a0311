package runtime

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"probescript/resolver"
)

// A program that moves its code copies the breakpoints of uprobes, and dies of them unless package textguard stops it
// in time. Where that cannot be done, auto places no uprobe near a file that may move code.

// checkMovedCode refuses the probes in programs if one of their files, or of those that are traced, is such a file.
func (t *Trace) checkMovedCode(probes []*Probe) error {
	checked := map[string]bool{}
	for _, p := range probes {
		for _, site := range p.Sites {
			pt := planOf(&site).Points[0]
			if pt.Source.InKernel() || checked[pt.UserCode().File.Path] {
				continue
			}
			checked[pt.UserCode().File.Path] = true
			err := t.checkMovers(func() []resolver.File {
				programs := t.Programs()
				return slices.Concat([]resolver.File{{Name: pt.UserCode().File.String(), Path: pt.UserCode().File.Path}}, programs.Executables, programs.Loaded)
			}, pt.UserCode().File.Path)
			if err != nil {
				return &ProbeError{p, err}
			}
		}
	}
	return nil
}

// checkCommandMoves refuses a command that may move the code which is probed.
func (t *Trace) checkCommandMoves(command resolver.File) error {
	var probed []string
	for _, pt := range t.points {
		if pt != nil && pt.UserCode() != nil {
			probed = append(probed, pt.UserCode().File.Path)
		}
	}
	return t.checkMovers(func() []resolver.File {
		files := []resolver.File{command}
		for _, path := range command.Libraries(resolver.Setting{Dir: ".", Env: os.Environ()}) {
			files = append(files, resolver.File{Name: path, Path: path})
		}
		return files
	}, slices.Compact(probed)...)
}

// checkMovers fails if a move of some probed file would go unseen, and one of the suspects may make it.
func (t *Trace) checkMovers(suspects func() []resolver.File, probed ...string) error {
	if t.config.Backend != auto || t.lock.text == nil || len(probed) == 0 {
		return nil
	}
	const remedy = "use --backend ptrace, or --backend %s if it does not"
	const danger = "%s may move its code to huge pages, and would then die of the probe; %v; " + remedy
	if cause := t.lock.text.Unwatched(); cause != nil {
		files := suspects()
		if i := slices.IndexFunc(files, resolver.File.MayMoveCode); i >= 0 {
			return fmt.Errorf(danger, files[i].Name, cause, t.backendName)
		}
	}
	// Only root keeps breakpoints from other users' processes, or can mend those.
	for _, path := range probed {
		if os.Geteuid() != 0 && !isOurs(path) && (resolver.File{Path: path}).MayMoveCode() {
			return fmt.Errorf(danger, path, "to prevent that in another user's process takes root", t.backendName)
		}
	}
	return nil
}

func isOurs(path string) bool {
	info, err := os.Stat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
