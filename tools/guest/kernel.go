package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Kernel names one of Debian's cloud kernels, by its CPU and its series.
type Kernel string

// The kernels that a guest can boot.
const (
	AMD64    Kernel = "amd64-6.1"
	ARM64    Kernel = "arm64-6.1"
	AMD64New Kernel = "amd64-6.12"
)

var archives = map[Kernel]archive{
	AMD64:    {"bookworm", "amd64"},
	ARM64:    {"bookworm", "arm64"},
	AMD64New: {"trixie", "amd64"},
}

// Arch is the kernel's CPU, as Go and Debian both name it.
func (k Kernel) Arch() string { return archives[k].arch }

// Image is an unpacked kernel package. Its files belong to the cache: do not change them.
type Image struct {
	Release string // as uname -r prints it
	Vmlinuz string
	Config  string
	Modules string // the folder that a host has as /lib/modules/RELEASE
}

// Image fetches the kernel and its modules, unless they are in the cache.
func (k Kernel) Image() (Image, error) {
	a, known := archives[k]
	if !known {
		return Image{}, fmt.Errorf("no kernel %q; there are %s, %s and %s", k, AMD64, ARM64, AMD64New)
	}
	dir, err := cached(string(k), func(dir string) error {
		names, err := a.dependencies("linux-image-cloud-" + a.arch)
		if err != nil {
			return err
		}
		return a.unpack(dir, names[0])
	})
	if err != nil {
		return Image{}, err
	}
	vmlinuz, err := only(dir, "boot/vmlinuz-*")
	if err != nil {
		return Image{}, err
	}
	release := strings.TrimPrefix(filepath.Base(vmlinuz), "vmlinuz-")
	modules, err := only(dir, "lib/modules/"+release, "usr/lib/modules/"+release)
	return Image{Release: release, Vmlinuz: vmlinuz, Config: filepath.Join(dir, "boot/config-"+release), Modules: modules}, err
}

// only returns the one path under dir that the patterns match.
func only(dir string, patterns ...string) (string, error) {
	var paths []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(dir, pattern))
		if err != nil {
			return "", err
		}
		paths = append(paths, matches...)
	}
	if len(paths) != 1 {
		return "", fmt.Errorf("%s has %d files like %s, not one; remove it to fetch it again", dir, len(paths), patterns)
	}
	return paths[0], nil
}

// Debug fetches vmlinux and nf_nat.ko with their DWARF, unless they are in the cache: some 300 MB, and a minute.
// It returns a folder that is laid out as /usr/lib/debug, with boot/vmlinux-RELEASE and lib/modules/RELEASE.
func (k Kernel) Debug() (string, error) {
	image, err := k.Image()
	if err != nil {
		return "", err
	}
	dir, err := cached(string(k)+"-dbg", func(dir string) error {
		return archives[k].unpack(dir, "linux-image-"+image.Release+"-dbg", "*/boot/vmlinux-*", "*/nf_nat.ko")
	})
	return filepath.Join(dir, "usr/lib/debug"), err
}

// BuildModules copies a folder of sources with a Kbuild file to dir, and builds them there for a kernel of Debian 12.
// The modules have DWARF, and no BTF.
func (k Kernel) BuildModules(sources, dir string) error {
	if err := os.CopyFS(dir, os.DirFS(sources)); err != nil {
		return err
	}
	image, err := k.Image()
	if err != nil {
		return err
	}
	a, name := archives[k], "linux-headers-"+image.Release
	root, err := cached(string(k)+"-headers", func(dir string) error {
		names, err := a.dependencies(name)
		if err != nil {
			return err
		}
		for _, name := range append(names, name) {
			switch {
			case strings.HasPrefix(name, "linux-compiler"): // It holds only a dependency on gcc.
			case strings.HasPrefix(name, "linux-kbuild"): // Its tools run on the host.
				err = archives[AMD64].unpack(dir, name)
			default:
				err = a.unpack(dir, name)
			}
			if err != nil {
				return err
			}
		}
		// The Makefile includes the common headers' by the path that they have when installed.
		makefile := filepath.Join(dir, "usr/src", name, "Makefile")
		text, err := os.ReadFile(makefile)
		if err != nil {
			return err
		}
		return os.WriteFile(makefile, []byte(strings.ReplaceAll(string(text), "/usr/src/", "$(CURDIR)/../")), 0o644)
	})
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	_, err = output(dir, []string{"MAKEFLAGS="}, "make", "-C", filepath.Join(root, "usr/src", name), "M="+dir,
		"CROSS_COMPILE="+machines[a.arch].tools, "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
	return err
}

// busybox fetches a static busybox for the CPU, unless it is in the cache.
func busybox(arch string) (string, error) {
	dir, err := cached("busybox-"+arch, func(dir string) error {
		return archive{"bookworm", arch}.unpack(dir, "busybox-static", "./bin/busybox")
	})
	return filepath.Join(dir, "bin/busybox"), err
}
