//go:build !toolchains

package toolchain

// Matrix says that the other versions are tested, in place of the machine's own.
const Matrix = false
