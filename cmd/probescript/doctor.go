package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	goruntime "runtime"
	"strings"

	"probescript/internal/render"
	"probescript/runtime"
)

// verdict is the outcome of a trace with one back end.
type verdict struct {
	Type  string `json:"type"`
	Name  string `json:"name"`
	Works bool   `json:"works"`
	Error string `json:"error,omitempty"`
	// Obstacles name the facts that explain the error.
	Obstacles []string `json:"obstacles,omitempty"`
}

// doctor tries each back end on a copy of this program, and says what stands in the way of those that fail.
func doctor(o *options, operands []string) error {
	if len(operands) > 0 {
		return usagef("doctor takes no operand, so %q is left over", operands[0])
	}
	facts := readMachine("/").facts()
	var verdicts []verdict
	for _, name := range runtime.Backends() {
		v := verdict{Type: "backend", Name: name, Works: true}
		if _, err := tryBackend(name); err != nil {
			v.Works, v.Error, v.Obstacles = false, err.Error(), obstacles(facts, name)
		}
		verdicts = append(verdicts, v)
	}
	auto, failure := tryBackend("auto")
	_, err := o.withOutput(func() (int, error) {
		var out io.Writer = os.Stdout
		if o.config.Output != nil {
			out = o.config.Output
		}
		if o.config.JSON {
			return 0, writeJSON(out, verdicts, auto, facts)
		}
		_, err := io.WriteString(out, diagnosis(verdicts, auto, facts))
		return 0, err
	})
	if err == nil && failure != nil {
		return errors.New("a trace without --backend does not work here")
	}
	return err
}

// tryBackend traces "probescript --version" at the function that names the version.
func tryBackend(name string) (taken string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer null.Close()
	spec := ":" + goruntime.FuncForPC(reflect.ValueOf(version).Pointer()).Name()
	return runtime.Try(name, runtime.Command{Argv: []string{self, "--version"}, Stdin: null, Stdout: null, Stderr: null}, spec)
}

func diagnosis(verdicts []verdict, auto string, facts []fact) string {
	var b strings.Builder
	for _, v := range verdicts {
		if v.Works {
			fmt.Fprintf(&b, "%-8s works\n", v.Name)
			continue
		}
		fmt.Fprintf(&b, "%-8s fails: %s\n", v.Name, render.Escape(v.Error))
		if len(v.Obstacles) > 0 {
			fmt.Fprintf(&b, "%-8s see below: %s\n", "", strings.Join(v.Obstacles, ", "))
		}
	}
	if auto == "" {
		auto = "none"
	}
	fmt.Fprintf(&b, "%-8s takes %s\n\n", "auto", auto)
	for _, f := range facts {
		fmt.Fprintf(&b, "%-20s %s\n", f.Name, render.Escape(f.Value))
		if f.Remedy != "" {
			fmt.Fprintf(&b, "%-20s   %s\n", "", f.Remedy)
		}
	}
	return b.String()
}

func writeJSON(out io.Writer, verdicts []verdict, auto string, facts []fact) (err error) {
	encoder := json.NewEncoder(out)
	for _, v := range verdicts {
		err = errors.Join(err, encoder.Encode(v))
	}
	err = errors.Join(err, encoder.Encode(struct {
		Type    string `json:"type"`
		Backend string `json:"backend,omitempty"`
	}{"auto", auto}))
	for _, f := range facts {
		err = errors.Join(err, encoder.Encode(f))
	}
	return err
}
