package prompt

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// plainScreen undoes what a full-screen program sets, in xterm's control sequences: the alternate screen, colours, a
// hidden cursor, application keys, mouse and focus reports, and bracketed paste. It enters the alternate screen before
// it leaves that, since leaving moves the cursor to where it was at the last entry.
const plainScreen = "\x1b[?1049h\x1b[?1049l\x1b[m\x1b[?25h\x1b[?1l\x1b>\x1b[?1000;1002;1003;1004;1006;2004l"

// terminal is the state of standard input that children share, and may change.
type terminal struct {
	mode  unix.Termios
	flags int // of the open file, such as O_NONBLOCK
}

func readTerminal() (terminal, error) {
	mode, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	if err != nil {
		return terminal{}, err
	}
	flags, err := unix.FcntlInt(uintptr(unix.Stdin), unix.F_GETFL, 0)
	return terminal{*mode, flags}, err
}

// restore applies the state. That fails only on a terminal that has hung up, which the next read reports.
func (t terminal) restore() {
	takeForeground()
	_ = unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, &t.mode)
	_, _ = unix.FcntlInt(uintptr(unix.Stdin), unix.F_SETFL, t.flags)
}

// takeForeground takes the terminal from a process group that has died with it, as a shell does that is killed.
func takeForeground() {
	group, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	if err != nil || !errors.Is(unix.Kill(-int(group), 0), unix.ESRCH) {
		return
	}
	// From the background, the call stops a thread that does not block SIGTTOU (tcsetpgrp(3)).
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var block, before unix.Sigset_t
	block.Val[0] = 1 << (unix.SIGTTOU - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &block, &before)
	_ = unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCSPGRP, unix.Getpgrp())
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}
