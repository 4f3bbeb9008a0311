package place

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Sources reads source files, and keeps them.
type Sources struct {
	// Dirs are searched before the path that the compiler recorded.
	Dirs []string

	files map[string][]string
}

// maxSource is the limit on a source file, in bytes.
const maxSource = 64 << 20

// Lines returns the lines of the source file that the compiler knew by this path.
func (s *Sources) Lines(file string) ([]string, error) {
	if lines, ok := s.files[file]; ok {
		return lines, nil
	}
	var tried []string
	for _, dir := range s.Dirs {
		for rest, more := strings.TrimPrefix(file, "/"), true; more; _, rest, more = strings.Cut(rest, "/") {
			tried = append(tried, filepath.Join(dir, rest))
		}
	}
	for _, path := range append(tried, file) {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSource {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if s.files == nil {
			s.files = map[string][]string{}
		}
		plain := strings.TrimPrefix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\ufeff")
		s.files[file] = strings.Split(strings.TrimSuffix(plain, "\n"), "\n")
		return s.files[file], nil
	}
	return nil, fmt.Errorf("the source file %s was not found; say where it is with --source-dir", file)
}
