package procfs

import (
	"os"
	"strings"
)

// YamaScope returns kernel.yama.ptrace_scope, or "" where there is no Yama (the kernel's
// Documentation/admin-guide/LSM/Yama.rst).
func YamaScope() string {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return strings.TrimSpace(string(scope))
}

// YamaBan explains an EPERM from ptrace, with the remedy, if Yama denies this user all use of it. Otherwise it is "".
func YamaBan() string {
	switch scope := YamaScope(); {
	case scope == "3":
		return "Yama's kernel.yama.ptrace_scope is 3, so no one may ptrace until a reboot; " +
			"start the program yourself, and as root use -p with bpf or tracefs"
	case scope == "2" && os.Geteuid() != 0:
		return "Yama's kernel.yama.ptrace_scope is 2, so ptrace needs CAP_SYS_PTRACE; " +
			"run as root, or after sysctl kernel.yama.ptrace_scope=0"
	}
	return ""
}
