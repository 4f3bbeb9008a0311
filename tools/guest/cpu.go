package guest

// machine is what differs between the guests' CPUs.
type machine struct {
	qemu    []string
	cpu     string
	console string
	tools   string // the prefix of gcc and binutils
	abis    []abi
}

// abi says where the host has the shared libraries for one kind of program, and where the guest's loader looks.
type abi struct{ host, guest, loader string }

// x86CPU has the instructions that QEMU can emulate, which package opcodes probes. With xsave and without xsaveopt, the
// kernel hangs before its first message.
const x86CPU = "qemu64,+ssse3,+sse4.1,+sse4.2,+xsave,+xsaveopt,+avx,+smap,+smep," +
	"+avx2,+fma,+f16c,+bmi1,+bmi2,+abm,+adx,+movbe,+popcnt,+aes,+pclmulqdq"

// signingCPU signs with QEMU's own cipher: the architecture's would make a guest five times slower.
const signingCPU = "max,pauth-impdef=on,sve=off,sme=off"

var machines = map[string]machine{
	"amd64": {[]string{"qemu-system-x86_64", "-M", "pc"}, x86CPU, "ttyS0", "x86_64-linux-gnu-", []abi{
		{"/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu", "/lib64/ld-linux-x86-64.so.2"},
		{"/usr/lib32", "/lib32", "/lib/ld-linux.so.2"},
	}},
	"arm64": {[]string{"qemu-system-aarch64", "-M", "virt"}, "cortex-a57", "ttyAMA0", "aarch64-linux-gnu-", []abi{
		{"/usr/aarch64-linux-gnu/lib", "/lib/aarch64-linux-gnu", "/lib/ld-linux-aarch64.so.1"},
		{"/usr/arm-linux-gnueabihf/lib", "/lib/arm-linux-gnueabihf", "/lib/ld-linux-armhf.so.3"},
	}},
}

// libraries are those that a guest has for each ABI, if the host does.
var libraries = []string{"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6", "libpthread.so.0", "libdl.so.2"}
