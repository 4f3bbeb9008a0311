package sites

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/rooted"
)

// Sources reads source files, and caches them.
type Sources struct {
	// Dirs are folders in probescript's own file system. They are searched before the path that the compiler recorded.
	Dirs []string

	root  rooted.Root
	files map[sourceKey][]string
}

type sourceKey struct {
	root rooted.Root
	file string
}

// maxSource is the limit on a source file, in bytes.
const maxSource = 64 << 20

// In returns the Sources for programs under another root. A path that such a program records cannot lead to a file in
// our own file system, except under Dirs.
func (s *Sources) In(root rooted.Root) *Sources {
	return &Sources{Dirs: s.Dirs, root: root, files: s.kept()}
}

// SourceLines is like Sources.Lines, but asks debuginfod for a file that is not found locally.
func (f *Finder) SourceLines(file string) ([]string, error) {
	lines, err := f.Sources.Lines(file)
	if err == nil {
		return lines, nil
	}
	if copied := f.Image.Debug.Source(file); copied != "" {
		return f.Sources.In("").Lines(copied)
	}
	return nil, err
}

func (s *Sources) kept() map[sourceKey][]string {
	if s.files == nil {
		s.files = map[sourceKey][]string{}
	}
	return s.files
}

// Lines returns the lines of the source file that the compiler knew by this path.
func (s *Sources) Lines(file string) ([]string, error) {
	key := sourceKey{s.root, file}
	if lines, ok := s.files[key]; ok {
		return lines, nil
	}
	text, err := s.read(file)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("the source file %s may not be read; name a copy's folder with --source-dir", file)
	} else if err != nil {
		return nil, fmt.Errorf("the source file %s was not found; say where it is with --source-dir", file)
	}
	plain := strings.TrimPrefix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\ufeff")
	s.kept()[key] = strings.Split(strings.TrimSuffix(plain, "\n"), "\n")
	return s.files[key], nil
}

func (s *Sources) read(file string) ([]byte, error) {
	for _, dir := range s.Dirs {
		for rest, more := strings.TrimPrefix(file, "/"), true; more; _, rest, more = strings.Cut(rest, "/") {
			if s.root != "" && !filepath.IsLocal(rest) {
				continue
			}
			if text, err := elffile.ReadFile(filepath.Join(dir, rest), maxSource); err == nil {
				return text, nil
			}
		}
	}
	return s.root.ReadFile(file, maxSource)
}
