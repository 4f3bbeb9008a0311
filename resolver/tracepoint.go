package resolver

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/tracepoint"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/scope"
)

// tracepoints is the TARGET "tracepoint". Its kernel is nil if the Resolver knows none.
type tracepoints struct{ *runningKernel }

// withEvents calls use with the folder events of tracefs.
func (t tracepoints) withEvents(use func(fs.FS) error) error {
	if t.runningKernel == nil || t.Events == nil {
		return errors.New("this Resolver knows no tracepoints; set Config.Kernel")
	}
	root, err := t.Events()
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root.FS())
}

// folders returns the names of the folders in one that match a name.
func folders(events fs.FS, dir string, name spec.Name) (found []string) {
	entries, _ := fs.ReadDir(events, dir) // one that is gone has nothing
	for _, e := range entries {
		if e.IsDir() && name.Match(e.Name()) {
			found = append(found, e.Name())
		}
	}
	return found
}

// matching returns names such as "sched:sched_switch", in order. The group ftrace holds the records of the kernel's
// own tracers, which no probe can be put on, and the groups of probescript hold other traces' probes.
func matching(events fs.FS, groups, name spec.Name) (found []string) {
	for _, group := range folders(events, ".", groups) {
		if group != "ftrace" && !strings.HasPrefix(group, "probescript_") {
			for _, event := range folders(events, group, name) {
				found = append(found, group+":"+event)
			}
		}
	}
	return found
}

func noTracepoint(events fs.FS, s spec.Spec) error {
	var names []string
	for _, full := range matching(events, "*", "*") {
		group, name, _ := strings.Cut(full, ":")
		if s.Name == spec.Name(name) || s.Provider == "*" && s.Name == spec.Name(group) {
			return fmt.Errorf("the kernel has no tracepoint %s:%s; did you mean %q?", s.Provider, s.Name, "tracepoint:"+full)
		}
		names = append(names, name)
	}
	if folders(events, ".", s.Provider) == nil {
		return fmt.Errorf("the kernel has no group of tracepoints %q (a module's are there once it is loaded)%s",
			s.Provider, suggest.Nearest(s.Provider.Text(), folders(events, ".", "*")))
	}
	hint := suggest.Nearest(s.Name.Text(), names)
	if hint == "" {
		hint = fmt.Sprintf("; see probescript list 'tracepoint:%s:*'", s.Provider)
	}
	return fmt.Errorf("the kernel has no tracepoint %s:%s%s", s.Provider, s.Name, hint)
}

func (t tracepoints) list(s spec.Spec) (list []Listed, err error) {
	err = t.withEvents(func(events fs.FS) error {
		for _, name := range matching(events, s.Provider, s.Name) {
			list = append(list, Listed{Target: "tracepoint", Name: name, Tracepoint: true})
		}
		if list == nil {
			return noTracepoint(events, s)
		}
		return nil
	})
	return list, err
}

func (t tracepoints) find(s spec.Spec, _ *collector) (anchors []*planner.LiveKernelAnchor, err error) {
	err = t.withEvents(func(events fs.FS) error {
		c, err := t.cpu()
		if err != nil {
			return err
		}
		for _, full := range matching(events, s.Provider, s.Name) {
			group, name, _ := strings.Cut(full, ":")
			format, err := fs.ReadFile(events, group+"/"+name+"/format")
			if err != nil {
				return err
			}
			fields, err := tracepoint.Parse(group, string(format))
			if err != nil {
				return fmt.Errorf("the tracepoint %s: %w", full, err)
			}
			p := &planner.LiveKernelAnchor{CPU: c, At: plan.Tracepoint(full), Func: name, Why: "the tracepoint " + full, Types: t.typesOf(group)}
			for _, f := range fields {
				p.Parameters = append(p.Parameters, scope.Name{Field: f.Name, Value: func() (capture.Operand, error) { return f.Operand(p.Types), nil }})
			}
			if group == "syscalls" && len(fields) > 0 { // the first is the call's number, and no argument
				p.Others, p.Parameters = p.Parameters[:1], slices.Clone(p.Parameters[1:])
			}
			anchors = append(anchors, p)
		}
		if anchors == nil {
			return noTracepoint(events, s)
		}
		return nil
	})
	return anchors, err
}
