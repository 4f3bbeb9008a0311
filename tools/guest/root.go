package guest

import (
	"encoding/gob"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/tools/guest/wire"
)

// initScript takes the commands that load modules, and the port's name. If a step fails, the kernel panics and QEMU ends.
const initScript = `#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
export PATH=/bin
chmod 755 /
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
chmod 1777 /dev/shm
mount -t devpts devpts /dev/pts
mount -t tracefs tracefs /sys/kernel/tracing
mount -t securityfs securityfs /sys/kernel/security
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up
%s
until name=$(grep -lx %s /sys/class/virtio-ports/*/name 2>/dev/null); do usleep 10000; done
/sbin/agent "/dev/$(basename "${name%%/name}")"
`

// Go runs the go command in the current folder, which must be inside this module, to build for the kernel's CPU.
func (k Kernel) Go(args ...string) error {
	_, err := output("", []string{"CGO_ENABLED=0", "GOARCH=" + k.Arch()}, "go", args...)
	return err
}

// writeRoot writes the guest's file system to dir/initrd, and returns its size.
func (g Guest) writeRoot(dir string, image Image, jobs []Job) (int64, error) {
	shell, err := busybox(g.Kernel.Arch())
	if err != nil {
		return 0, err
	}
	modules, err := image.loadOrder(append([]string{"virtio_pci", "virtio_console"}, g.Modules...))
	if err != nil {
		return 0, err
	}
	files := map[string]string{"/bin/busybox": shell, "/sbin/agent": filepath.Join(dir, "agent"), Command: g.Files[Command]}
	files["/boot/config-"+image.Release] = image.Config
	build := []string{"build", "-buildvcs=false", "-ldflags=-s", "-o", dir, "probescript/tools/guest/agent"}
	if files[Command] == "" {
		files[Command], build = filepath.Join(dir, "probescript"), append(build, "probescript/cmd/probescript")
	}
	if err := g.Kernel.Go(build...); err != nil {
		return 0, err
	}
	var load, encoded strings.Builder
	for _, module := range modules {
		name := path.Join("/lib/modules", image.Release, module)
		files[name] = filepath.Join(image.Modules, module)
		fmt.Fprintln(&load, "insmod", name)
	}
	for _, abi := range machines[g.Kernel.Arch()].abis {
		abi.addLibraries(files)
	}
	for name, host := range g.Files {
		if !path.IsAbs(name) {
			name = path.Join(wire.Home, name)
		}
		files[name] = host
	}
	if err := gob.NewEncoder(&encoded).Encode(jobs); err != nil {
		return 0, err
	}

	file, err := os.Create(filepath.Join(dir, "initrd"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	root := newCpio(file)
	root.folder("/proc", 0o555)
	root.folder("/sys", 0o555)
	root.folder("/tmp", 0o1777)
	root.folder(wire.Home, 0o777)
	root.text("/usr/bin", unix.S_IFLNK|0o777, "../bin")
	root.text("/init", unix.S_IFREG|0o755, fmt.Sprintf(initScript, &load, wire.Port))
	root.text("/etc/passwd", unix.S_IFREG|0o644, "root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n")
	root.text("/etc/group", unix.S_IFREG|0o644, "root:x:0:\nnogroup:x:65534:\n")
	root.text(wire.JobsFile, unix.S_IFREG|0o600, encoded.String())
	for _, name := range slices.Sorted(maps.Keys(files)) {
		root.tree(name, files[name])
	}
	err = root.close()
	return root.size, err
}

// addLibraries adds the loader and the libraries that the host has.
func (a abi) addLibraries(files map[string]string) {
	names := []string{a.loader}
	for _, library := range libraries {
		names = append(names, path.Join(a.guest, library))
	}
	for _, name := range names {
		host := filepath.Join(a.host, path.Base(name))
		if _, err := os.Stat(host); err == nil {
			files[name] = host
		}
	}
}
