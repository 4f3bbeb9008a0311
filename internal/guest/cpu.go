package guest

// machine is what differs between the guests' CPUs.
type machine struct {
	qemu    []string
	console string
	abis    []abi
}

// abi says where the host has the shared libraries for one kind of program, and where the guest's loader looks.
type abi struct{ host, guest, loader string }

var machines = map[string]machine{
	// Some cases need AVX. With xsave and without xsaveopt, the kernel hangs before its first message.
	"amd64": {[]string{"qemu-system-x86_64", "-M", "pc", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+xsave,+xsaveopt,+avx,+smap,+smep"}, "ttyS0", []abi{
		{"/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu", "/lib64/ld-linux-x86-64.so.2"},
		{"/usr/lib32", "/lib32", "/lib/ld-linux.so.2"},
	}},
	// "max" would be five times slower, for its pointer authentication.
	"arm64": {[]string{"qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57"}, "ttyAMA0", []abi{
		{"/usr/aarch64-linux-gnu/lib", "/lib/aarch64-linux-gnu", "/lib/ld-linux-aarch64.so.1"},
		{"/usr/arm-linux-gnueabihf/lib", "/lib/arm-linux-gnueabihf", "/lib/ld-linux-armhf.so.3"},
	}},
}

// libraries are those that a guest has for each ABI, if the host does.
var libraries = []string{"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6", "libpthread.so.0", "libdl.so.2"}
