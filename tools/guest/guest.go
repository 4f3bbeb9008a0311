// Package guest runs shell jobs on other kernels and CPUs, in QEMU under software emulation and with no network.
// It needs an x86-64 Debian host, and no root.
//
// A [Kernel] is one of Debian's, fetched with apt from the machine's own mirror into probescript/guest in the user's
// cache folder. [Guest.Run] boots it on a file system in memory, which holds busybox, the C and C++ libraries, the
// probescript command built from this tree, and the caller's files. The agent in it runs each [Job], and sends the
// output through a virtio port, apart from the kernel's console.
//
// The command in the folder run does that for one script or one package's tests.
package guest

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"probescript/tools/guest/wire"
)

// Command is where a guest has probescript. It is built from this tree, unless Files gives one.
const Command = "/usr/local/bin/probescript"

// Nobody is the unprivileged user that a guest has.
const Nobody = 65534

// slack is how long a guest may take, beyond a job's Limit, before it counts as hung. It covers booting, and the default limit.
const slack = 8 * time.Minute

// Job is a shell script to run in a guest.
type Job = wire.Job

// Result is what a job left.
type Result struct {
	Stdout, Stderr string
	Status         int // as a shell gives it: 128 and the number, for a signal
	TimedOut       bool
	// CPU is what QEMU used of the host's processors since the job before. That of the first job includes the boot.
	CPU time.Duration
}

// Guest describes a machine to boot.
type Guest struct {
	Kernel Kernel
	// Files gives the host's file or folder for each path in the guest. A relative path starts where the jobs do.
	Files map[string]string
	// Modules are the kernel's own modules to load, with those that they need. Their files are under /lib/modules.
	Modules []string
	// CPUs is 1 if it is 0.
	CPUs int
	// SignsPointers gives an arm64 guest a slower CPU, which has pointer authentication and checks branch targets.
	SignsPointers bool
	// Stdout and Stderr, if set, also get the jobs' output as it comes.
	Stdout, Stderr io.Writer
}

// Run boots the guest, runs the jobs in order, and turns it off. A job that fails is no error. If the guest crashes or
// hangs, the error holds its console, and the results are those of the jobs that ended.
func (g Guest) Run(ctx context.Context, jobs ...Job) ([]Result, error) {
	image, err := g.Kernel.Image()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "guest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	size, err := g.writeRoot(dir, image, jobs)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var complaints strings.Builder
	qemu := g.qemu(ctx, image, size)
	qemu.Dir, qemu.Stderr = dir, &complaints
	port, err := qemu.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := qemu.Start(); err != nil {
		return nil, fmt.Errorf("%w; install qemu-system-x86 and qemu-system-arm", err)
	}
	var results []Result
	var used time.Duration
	for messages := gob.NewDecoder(bufio.NewReader(port)); err == nil && len(results) < len(jobs); {
		var result Result
		watchdog := time.AfterFunc(jobs[len(results)].Limit+slack, func() { cancel(context.DeadlineExceeded) })
		if result, err = g.receive(messages); err == nil {
			result.CPU = cpuTime(qemu.Process.Pid) - used
			results, used = append(results, result), used+result.CPU
		}
		watchdog.Stop()
	}
	cancel(err)
	_ = qemu.Wait() // It was killed, or its complaints are in the error.
	if err != nil {
		console, _ := os.ReadFile(filepath.Join(dir, "console")) // There is none if QEMU refused to start.
		return results, fmt.Errorf("the %s guest stopped (%w) before the end of %q\n%s%s",
			g.Kernel, context.Cause(ctx), jobs[len(results)].Script, &complaints, console)
	}
	return results, nil
}

// cpuTime reads a process's clock, whose id is that which clock_getcpuclockid(3) gives.
func cpuTime(pid int) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &now) // It cannot fail for a child that has not been reaped.
	return time.Duration(now.Nano())
}

// qemu returns the command that boots the file initrd, of this size. It writes the file console, and prints the messages.
func (g Guest) qemu(ctx context.Context, image Image, size int64) *exec.Cmd {
	m := machines[g.Kernel.Arch()]
	// The root file system may fill half of the memory, and the archive is there too while it is unpacked.
	megabytes := 1024 + 3*size>>20
	if g.SignsPointers {
		m.cpu = signingCPU
	}
	cmd := exec.CommandContext(ctx, m.qemu[0], slices.Concat(m.qemu[1:], []string{
		"-cpu", m.cpu, "-accel", "tcg", "-nic", "none", "-nodefaults", "-display", "none", "-no-reboot",
		"-smp", strconv.Itoa(cmp.Or(g.CPUs, 1)), "-m", strconv.FormatInt(megabytes, 10),
		"-serial", "file:console", "-chardev", "file,id=port,path=/dev/stdout",
		"-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=port,name=" + wire.Port,
		// A busy host can fail the kernel's check of its timer. The self-tests of the ciphers only take time.
		// Page table isolation has QEMU flush its TLB at each system call, and random maps translate each library anew.
		"-kernel", image.Vmlinuz, "-initrd", "initrd",
		"-append", "console=" + m.console + " quiet panic=-1 no_timer_check cryptomgr.notests kpti=0 norandmaps",
	})...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// receive reads messages up to the end of a job.
func (g Guest) receive(messages *gob.Decoder) (Result, error) {
	var stdout, stderr strings.Builder
	toStdout := io.MultiWriter(&stdout, cmp.Or(g.Stdout, io.Discard))
	toStderr := io.MultiWriter(&stderr, cmp.Or(g.Stderr, io.Discard))
	for {
		var message wire.Message
		if err := messages.Decode(&message); err != nil {
			return Result{}, err
		}
		if _, err := toStdout.Write(message.Stdout); err != nil {
			return Result{}, err
		}
		if _, err := toStderr.Write(message.Stderr); err != nil {
			return Result{}, err
		}
		if message.Ended {
			return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: message.Status, TimedOut: message.TimedOut}, nil
		}
	}
}
