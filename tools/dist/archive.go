package main

import (
	"archive/tar"
	"bytes"
	"crypto/md5"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"probescript/internal/usage"
)

// tarball writes the files under one top folder, which is laid out as a prefix.
func (r release) tarball(file, arch string, files tree) error {
	packed := tree{}
	for name, data := range files {
		packed[r.name(arch)+"/"+name] = data
	}
	var headers []tar.Header
	for _, dir := range packed.folders() {
		headers = append(headers, tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755})
	}
	for _, name := range slices.Sorted(maps.Keys(packed)) {
		headers = append(headers, tar.Header{Name: name, Mode: int64(mode(name)), Size: int64(len(packed[name]))})
	}
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, header := range headers {
		header.ModTime, header.Uname, header.Gname = r.time, "root", "root"
		if err := w.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := w.Write(packed[header.Name]); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(file, compress(b.Bytes()), 0o644)
}

// control is deb-control(5). dpkg warns at each later run of a package that has no Maintainer.
const control = `Package: probescript
Version: %s
Architecture: %s
Maintainer: the probescript project
Installed-Size: %d
Section: devel
Priority: optional
Description: Linux tracer that is scripted in Lua
 %s.
 It reads the parameters, locals and structures of C, C++, Rust and Go
 programs, through BPF, tracefs or ptrace.
`

// debZshPath is where Debian's zsh looks for the completions of packages.
const debZshPath = "share/zsh/vendor-completions/_probescript"

// deb writes a Debian package of the files, under /usr.
func (r release) deb(file, arch string, files tree) error {
	packed, kib := tree{}, 0
	var sums strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data := files[name]
		if name == zshPath {
			name = debZshPath
		}
		packed["usr/"+name] = data
		kib += (len(data) + 1023) / 1024
		fmt.Fprintf(&sums, "%x  usr/%s\n", md5.Sum(data), name)
	}
	packed["DEBIAN/md5sums"] = []byte(sums.String())
	packed["DEBIAN/control"] = fmt.Appendf(nil, control, r.version, arch, kib, usage.Summary)

	dir, err := os.MkdirTemp("", "probescript-deb")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	top := filepath.Join(dir, "top") // its mode becomes that of / in the package
	if err := packed.write(top); err != nil {
		return err
	}
	for _, name := range slices.Concat(packed.folders(), slices.Collect(maps.Keys(packed)), []string{"."}) {
		if err := os.Chtimes(filepath.Join(top, name), r.time, r.time); err != nil {
			return err
		}
	}
	epoch := fmt.Sprint("SOURCE_DATE_EPOCH=", r.time.Unix())
	_, err = output("", []string{epoch}, "dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", top, file)
	return err
}
