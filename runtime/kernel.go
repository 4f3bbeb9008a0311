package runtime

import (
	"debug/elf"
	"os"
	goruntime "runtime"

	"probescript/resolver"
	"probescript/tracefs"
)

// RunningKernel returns the kernel under this process, for a resolver.Config. It reads nothing yet.
func RunningKernel() *resolver.Kernel {
	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	return &resolver.Kernel{Machine: machines[goruntime.GOARCH], Root: os.DirFS("/"), Events: tracefs.Events}
}
