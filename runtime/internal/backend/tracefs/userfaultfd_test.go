package tracefs

import (
	"runtime"
	"testing"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

func TestSignsOfUserfaultfdInAProcess(t *testing.T) {
	c := start(t, compile(t, "gcc", `
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
int main(void) {
	step();
	int fd = syscall(SYS_userfaultfd, 0), pair[2];
	ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API});
	step();
	char *page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ioctl(fd, UFFDIO_REGISTER, &(struct uffdio_register){{(long)page, 4096}, UFFDIO_REGISTER_MODE_MISSING});
	struct { struct cmsghdr h; int fd; } rights = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}, fd};
	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	sendmsg(pair[0], &(struct msghdr){.msg_control = &rights, .msg_controllen = sizeof rights}, 0);
	close(fd);
	step();
}`))
	dir := procfs.Dir(c.Process.Pid)
	for i, want := range []struct{ open, registered bool }{{false, false}, {true, false}, {false, true}} {
		if i > 0 {
			c.step()
		}
		if open, registered := hasUserfaultfd(dir), hasRegisteredRegion(c.Process.Pid); open != want.open || registered != want.registered {
			t.Errorf("step %d: open %v and registered %v, want %+v", i, open, registered, want)
		}
		if got := pagerMaps(c.Path); got != want.open {
			t.Errorf("step %d: a pager maps the program: %v, want %v", i, got, want.open)
		}
	}
}

func TestShallowProbeRefusesAGuardBehindAPointer(t *testing.T) {
	c := probeable[runtime.GOARCH][0]
	word := func(at plan.Expr) plan.Expr { return plan.Load{Addr: at, Size: uint8(c.WordSize)} }
	onStack := word(plan.Reg(c.SP))
	for guard, refused := range map[plan.Expr]bool{onStack: false, word(plan.Reg(c.PC)): false, word(onStack): true} {
		probes, err := gather([]backend.Point{{Point: plan.Point{Source: &plan.UserCode{File: plan.File{Path: "/dev/null"}}, CPU: c, Plan: &plan.Plan{Emit: true, Guard: guard}}}}, nil)
		must(t, err)
		if err := new(tracer).makeShallow(probes, "it"); (err != nil) != refused {
			t.Errorf("guard %v: error %v, want refused %v", guard, err, refused)
		}
	}
}
