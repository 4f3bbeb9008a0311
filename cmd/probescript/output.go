package main

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"probescript/runtime"
)

// outputFile is the file of -o. It keeps what it held until the first write, so that bad input loses nothing.
type outputFile struct {
	file  *os.File
	empty func() error
}

func openOutput(path string) (outputFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	return outputFile{file, sync.OnceValue(func() error {
		if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
			return err
		}
		return file.Truncate(0)
	})}, err
}

func (f outputFile) Write(text []byte) (int, error) {
	if err := f.empty(); err != nil || len(text) == 0 {
		return 0, err
	}
	return f.file.Write(text)
}

// withOutput opens the file of -o, if there is one, calls do, and closes the file. It returns the status that do gives.
func (o *options) withOutput(do func() (int, error)) (int, error) {
	if err := cmp.Or(o.checkOverwrite("-o", o.output), o.checkOverwrite("--timeline", o.config.Timeline)); err != nil {
		return 0, err
	}
	if o.output == "" {
		return do()
	}
	out, err := openOutput(o.output)
	if err != nil {
		return 0, fmt.Errorf("-o: %w", err)
	}
	if info, err := out.file.Stat(); err == nil && info.Mode().IsRegular() && isAt(info, o.config.Timeline) {
		return 0, errors.Join(usagef("-o and --timeline name the same file; give each its own"), out.file.Close())
	}
	o.config.Output = out
	status, err := do()
	if status == 0 && err == nil { // a run that printed nothing must still leave an empty file
		err = out.empty()
	}
	return status, errors.Join(err, out.file.Close())
}

// checkOverwrite refuses a flag's file if that is one of the inputs, or any ELF file, which may be a TARGET.
func (o *options) checkOverwrite(flag, path string) error {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // there is nothing to lose
	}
	command, _ := runtime.Command{Argv: o.config.Command}.Executable() // the trace reports one that is missing
	what := ""
	switch script := o.config.Script; {
	case script != nil && (isAt(info, script.Path) || script.Name == "stdin" && isAt(info, "/dev/stdin")):
		what = "the script"
	case isAt(info, command.Path):
		what = "the command"
	case isELF(path):
		what = "a program or a library"
	default:
		return nil
	}
	return usagef("%s %s would overwrite %s; give another file", flag, path, what)
}

func isAt(file os.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(file, other)
}

func isELF(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic, _ := io.ReadAll(io.LimitReader(file, int64(len(elf.ELFMAG))))
	return string(magic) == elf.ELFMAG
}
