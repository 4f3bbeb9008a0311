package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// archive is Debian's packages for one release and architecture. Its lists are private, so that it needs no root and
// leaves the machine's apt alone. They are fetched once, so a kernel, its headers and its debug files have one version.
type archive struct{ suite, arch string }

// sources returns a sources.list for the suite, on the mirrors that this machine takes Debian from.
func (a archive) sources() (string, error) {
	targets, err := output("", nil, "apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)", "Origin: Debian")
	if err != nil {
		return "", err
	}
	suites := map[string]string{"Debian": a.suite, "Debian-Security": a.suite + "-security"}
	var sources string
	for line := range strings.Lines(targets) {
		label, uri, _ := strings.Cut(strings.TrimSpace(line), " ")
		if suite, wanted := suites[label]; wanted {
			sources += fmt.Sprintf("deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s main\n", uri, suite)
			delete(suites, label)
		}
	}
	if sources == "" {
		return "", errors.New("apt knows no Debian mirror; on Debian, run apt-get update")
	}
	return sources, nil
}

// options point apt at the private lists in dir.
func (a archive) options(dir string) []string {
	var args []string
	for _, option := range []string{
		"Dir::Etc::SourceList=" + dir + "/sources.list", "Dir::Etc::SourceParts=/dev/null", "Dir::State::Lists=" + dir + "/lists",
		"Dir::State::Status=/dev/null", "Dir::Cache=" + dir, "APT::Architecture=" + a.arch, "APT::Architectures=" + a.arch,
		"APT::Default-Release=", "APT::Sandbox::User=root", "Acquire::Languages=none", "Acquire::Retries=3",
		"Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false",
	} {
		args = append(args, "-o", option)
	}
	return args
}

// apt runs apt-get or apt-cache in dir.
func (a archive) apt(dir, program string, args ...string) (string, error) {
	lists, err := cached("lists-"+a.suite+"-"+a.arch, func(dir string) error {
		sources, err := a.sources()
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "sources.list"), []byte(sources), 0o644); err != nil {
			return err
		}
		if err := os.Mkdir(filepath.Join(dir, "lists"), 0o755); err != nil {
			return err
		}
		_, err = output(dir, nil, "apt-get", append(a.options(dir), "update", "--error-on=any")...)
		return err
	})
	if err != nil {
		return "", err
	}
	out, err := output(dir, []string{"LC_ALL=C"}, program, slices.Concat(a.options(lists), args)...)
	if err != nil {
		return "", fmt.Errorf("%w\nif the mirror has moved on to newer versions, remove %s", err, filepath.Dir(lists))
	}
	return out, nil
}

// dependencies returns the packages named linux-… that a package depends on.
func (a archive) dependencies(name string) ([]string, error) {
	out, err := a.apt("", "apt-cache", "depends", name)
	var names []string
	for _, match := range regexp.MustCompile(`Depends: (linux-\S+)`).FindAllStringSubmatch(out, -1) {
		names = append(names, match[1])
	}
	if err == nil && names == nil {
		err = fmt.Errorf("%s of %s depends on no kernel package", name, a.suite)
	}
	return names, err
}

// unpack puts a package's files in dir: those that match the patterns, or else all.
func (a archive) unpack(dir, name string, patterns ...string) error {
	if _, err := a.apt(dir, "apt-get", "download", name); err != nil {
		return err
	}
	const script = `dpkg-deb --fsys-tarfile "$0"_*.deb | tar -x --no-same-owner --wildcards "$@" && rm "$0"_*.deb`
	_, err := output(dir, nil, "sh", append([]string{"-c", script, name}, patterns...)...)
	return err
}
