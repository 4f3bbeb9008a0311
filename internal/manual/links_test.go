package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	root = os.DirFS("../..")
	// code matches what Markdown shows as it is, so that brackets in it are no link.
	code = regexp.MustCompile("(?ms)^```.*?^```$|`[^`]*`")
	// destination matches where a link leads, unless that is a URL.
	destination = regexp.MustCompile(`\]\(([^):]+)\)`)
	// mention matches the path of a page, as a comment or a message gives it.
	mention = regexp.MustCompile(`\bdocs/[\w-]+\.md(?:#[\w-]+)?`)
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := fs.ReadFile(root, file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// wantTarget checks that a path from the root of the repository exists, and has the heading that its anchor names.
func wantTarget(t *testing.T, from, target string) {
	t.Helper()
	file, anchor, hasAnchor := strings.Cut(target, "#")
	if _, err := fs.Stat(root, file); err != nil {
		t.Errorf("%s refers to %s, which does not exist", from, file)
		return
	}
	if hasAnchor && !slices.ContainsFunc(parse(file, read(t, file)), func(s Section) bool { return Anchor(s.Heading) == anchor }) {
		t.Errorf("%s refers to %s, but that page has no such heading", from, target)
	}
}

func TestLinks(t *testing.T) {
	pages, _ := fs.Glob(root, "docs/*.md") // only a malformed pattern fails
	count := 0
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		for _, m := range destination.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target := m[1]
			if strings.HasPrefix(target, "#") {
				target = path.Base(page) + target
			}
			wantTarget(t, page, path.Join(path.Dir(page), target))
			count++
		}
	}
	if count < len(pages) {
		t.Errorf("found only %d links", count)
	}
}

func TestMentionsInSources(t *testing.T) {
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if slices.Contains([]string{".git", "build", "dist"}, file) && entry.IsDir() {
			return fs.SkipDir
		}
		if slices.Contains([]string{".go", ".lua", ".txtar"}, path.Ext(file)) && entry.Type().IsRegular() {
			for _, target := range mention.FindAllString(read(t, file), -1) {
				wantTarget(t, file, target)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, s := range Sections() {
		if s.Level == 1 && !strings.Contains(readme, "](docs/"+s.Page+".md) |") {
			t.Errorf("the table in README.md lacks docs/%s.md", s.Page)
		}
	}
}

func TestAnchor(t *testing.T) {
	for heading, want := range map[string]string{
		"Stacks":                    "stacks",
		"The kernel's return probe": "the-kernels-return-probe",
		"One-liners":                "one-liners",
		"C++ and max_keys, 5.1":     "c-and-max_keys-51",
	} {
		if got := Anchor(heading); got != want {
			t.Errorf("Anchor(%q) = %q, want %q", heading, got, want)
		}
	}
}
