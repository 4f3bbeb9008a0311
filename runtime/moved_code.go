package runtime

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"probescript/internal/plan"
	"probescript/resolver"
)

// A program that moves its code copies the breakpoints of uprobes, and dies of them unless package textguard stops it
// in time. Where that cannot be done, auto places no uprobe near a file that may move code.

// checkMovedCode refuses the probes in programs if one of their files, or of those that are traced, is such a file.
func (pl *placer) checkMovedCode(probes []*Probe) error {
	checked := map[string]bool{}
	for _, p := range probes {
		for pt := range p.firstPoints() {
			code := pt.UserCode()
			if code == nil || checked[code.File.Path] {
				continue
			}
			checked[code.File.Path] = true
			err := pl.checkMovers(func() []resolver.File {
				probed := []resolver.File{{Name: code.File.String(), Path: code.File.Path}}
				if len(checked) > 1 {
					return probed
				}
				traced := pl.scope.programs()
				return slices.Concat(probed, traced.Executables, traced.Loaded)
			}, code.File)
			if err != nil {
				return &ProbeError{p, err}
			}
		}
	}
	return nil
}

// checkCommandMoves refuses a command that may move the code which is probed.
func (pl *placer) checkCommandMoves(command resolver.File) error {
	var probed []plan.File
	for _, pt := range pl.table.points {
		if pt != nil && pt.UserCode() != nil {
			probed = append(probed, pt.UserCode().File)
		}
	}
	return pl.checkMovers(func() []resolver.File {
		files := []resolver.File{command}
		for _, path := range command.Libraries(resolver.Setting{Dir: ".", Env: os.Environ()}) {
			files = append(files, resolver.File{Name: path, Path: path})
		}
		return files
	}, slices.Compact(probed)...)
}

// checkMovers fails if a move of some probed file would go unseen, and one of the suspects may make it.
func (pl *placer) checkMovers(suspects func() []resolver.File, probed ...plan.File) error {
	if pl.opener.wanted != nil || pl.backend.text == nil || len(probed) == 0 {
		return nil
	}
	const remedy = "use --backend %v, or --backend %s if it does not"
	const danger = "%v may move its code to huge pages, and would then die of the probe; %v; " + remedy
	if cause := pl.backend.text.Unwatched(); cause != nil {
		files := suspects()
		if i := slices.IndexFunc(files, resolver.File.MayMoveCode); i >= 0 {
			return fmt.Errorf(danger, files[i].Name, cause, drivers.WithoutUprobes(), pl.backend.driver.Name)
		}
	}
	// Only root keeps breakpoints from other users' processes, or can mend those.
	for _, file := range probed {
		if os.Geteuid() != 0 && !isOurs(file.Path) && (resolver.File{Path: file.Path}).MayMoveCode() {
			return fmt.Errorf(danger, file, "to prevent that in another user's process takes root", drivers.WithoutUprobes(), pl.backend.driver.Name)
		}
	}
	return nil
}

func isOurs(path string) bool {
	info, err := os.Stat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
