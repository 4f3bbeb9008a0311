package resolver

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"probescript/internal/fdpath"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/debugfile"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/target/locate"
	"probescript/resolver/internal/target/rooted"
)

// openFile is a file as it was when it was opened.
type openFile struct {
	info  os.FileInfo
	image *image.Image
	file  locate.File
	// held keeps image.Path valid, for a file that was opened by its name in another root.
	held *os.File
}

// target is a file that a spec means.
type target struct {
	*sites.Finder
	// name is its path as users know it.
	name string
}

// targets opens the files that a TARGET means.
func (r *Resolver) targets(name string, programs Programs) ([]target, error) {
	if name == "tracepoint" {
		return nil, errors.New(`a tracepoint has fields, which "vars" shows, but no code and no lines`)
	}
	if inKernel(name) {
		t, err := r.kernelTarget(name, false)
		if err != nil {
			return nil, err
		}
		return []target{t}, nil
	}
	files := locate.Find(name, located(programs.Executables), located(programs.Loaded), programs.settings())
	switch {
	case len(files) > 0:
	case name == "":
		return nil, errors.New(`the spec names no TARGET, and no command or running -p process has a program to take it from; write it as in "./tst:f"`)
	case strings.Contains(name, "/"):
		return nil, fmt.Errorf("%w: %s", ErrNoTarget, name)
	default:
		return nil, fmt.Errorf("%w: %q is not among the traced programs and their libraries, nor in this folder, "+
			"$PATH or the library path; give its path, or the option pending = true to wait for it", ErrNoTarget, name)
	}
	var targets []target
	for _, file := range files {
		img, err := r.open(file)
		if err != nil {
			return nil, err
		}
		img.CLibraries = r.cLibraries(file, programs)
		img.Programs = r.images(programs.Executables)
		targets = append(targets, target{&sites.Finder{Image: img, Sources: r.sources.In(rooted.Root(file.Root))}, file.Name})
	}
	return targets, nil
}

// eachTarget visits the files that a TARGET means, and returns their warnings. It fails if a file is damaged, or if the
// visit fails for all of them.
func (r *Resolver) eachTarget(name string, programs Programs, visit func(target) error) (warnings []string, err error) {
	targets, err := r.targets(name, programs)
	failures := 0
	for _, t := range targets {
		failure := visit(t)
		if damage := t.Image.Err(); damage != nil {
			return nil, damage
		} else if failure != nil {
			failures, err = failures+1, cmp.Or(err, failure)
		}
		warnings = append(warnings, t.Warnings...)
	}
	if failures == len(targets) {
		return nil, err
	}
	return warnings, nil
}

func located(files []File) []locate.File {
	list := make([]locate.File, len(files))
	for i, f := range files {
		list[i] = locate.File(f)
	}
	return list
}

// isUnchanged reports whether a file is as it was. It compares the ctime too, since a writer can restore the mtime, as
// cp -p does.
func isUnchanged(before, now os.FileInfo) bool {
	return os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) && before.Size() == now.Size() &&
		before.Sys().(*syscall.Stat_t).Ctim == now.Sys().(*syscall.Stat_t).Ctim
}

// targetsOf is targets for a query that may be traced.
func (r *Resolver) targetsOf(name string, q Query) (targets []target, err error) {
	if inKernel(name) {
		targets = make([]target, 1)
		targets[0], err = r.kernelTarget(name, !q.Offline)
	} else {
		targets, err = r.targets(name, q.Programs)
	}
	for _, t := range targets {
		if err == nil && !q.Offline && t.Image.Kernel != nil {
			err = r.checkRunning(t.Image.Kernel)
		}
	}
	return targets, err
}

// open returns the image of a file, afresh if the file has been rebuilt.
func (r *Resolver) open(file locate.File) (*image.Image, error) {
	path, root := file.Path, rooted.Root(file.Root)
	var held *os.File
	if path == "" {
		var err error
		if held, err = root.Hold(file.Name); err != nil {
			return nil, err
		}
		defer func() { held.Close() }() // unless it is kept
		path = fdpath.Of(held)
	}
	name := cmp.Or(file.Name, path)
	info, err := os.Stat(path)
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: errors.Unwrap(err)}
	}
	for _, f := range r.opened {
		if f.file == file && isUnchanged(f.info, info) {
			return f.image, nil
		}
	}
	img, err := image.OpenAs(path, name, debugfile.Options{Dirs: r.config.DebugDirs, Progress: r.config.Progress, Root: root})
	if err != nil {
		return nil, err
	}
	r.opened, held = append(r.opened, openFile{info, img, file, held}), nil
	return img, nil
}
