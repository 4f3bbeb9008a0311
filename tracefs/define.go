package tracefs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"probescript/internal/fetcharg"
	"probescript/internal/plan"
	"probescript/internal/private"
)

// The kernel's limits on a command.
const (
	maxArgs      = 128  // MAX_TRACE_ARGS
	maxArgName   = 32   // MAX_ARG_NAME_LEN
	maxEventName = 63   // MAX_EVENT_NAME_LEN, less a NUL
	maxLine      = 4093 // WRITE_BUFSIZE, less a newline and a NUL, and one
)

// Definition is a point as tracefs can have it.
type Definition struct {
	// Line is for uprobe_events, or for kprobe_events if the point is in the kernel. It has no newline.
	Line string
	// Omitted are the fields that are not in it.
	Omitted []Omission
}

// Omission is a field that no fetch argument expresses exactly.
type Omission struct{ Name, Reason string }

// Define takes the address of a resolver.Site, and spells its first probe as a uprobe event, such as "p:probe_tst/f /path/tst:0x1139 x=%di:s32", or as a kprobe event, such
// as "p:probe/in_range nf_nat:nf_in_range+83". It changes names that the kernel would refuse. It fails if the path or
// the symbol cannot be written in a command, and for a tracepoint. It looks at no file.
//
// Such an event fires at every hit, whatever the plan's guard says. For a read that fails a uprobe shows 0, and a kprobe
// any value. An Ambiguous semaphore is left out, since the kernel would raise another word. No kernel can take a
// uprobe on Thumb code.
func Define(group, event string, site private.Owner[plan.Site]) (Definition, error) {
	points := private.Of(site).Points
	if len(points) == 0 {
		return Definition{}, errors.New("the site did not come from a resolver")
	}
	point := points[0]
	name, probe := legal(group, maxEventName)+"/"+legal(event, maxEventName), Probe{AtReturn: point.AtReturn}
	switch source := point.Source.(type) {
	case *plan.UserCode:
		probe.Path, probe.Offset = source.File.Path, source.Offset
		if !source.Semaphore.Ambiguous {
			probe.Semaphore = source.Semaphore.Offset
		}
		if !strings.Contains(probe.Path, "/") {
			probe.Path = "./" + probe.Path
		}
		if !isWord(source.File.Path) || len(probe.line(name)) > maxLine {
			return Definition{}, fmt.Errorf("tracefs cannot take the path %q: it has a space, a # or a control character, "+
				"or is too long; name the file through a symbolic link with a plain path", source.File.Path)
		}
	case plan.KernelCode:
		if err := fetcharg.CheckNames(source); err != nil {
			return Definition{}, err
		}
		probe.Kernel = &source
	case plan.Tracepoint:
		return Definition{}, fmt.Errorf("there is nothing to define: the kernel has the tracepoint %s already, under events/ in tracefs", source)
	default:
		return Definition{}, fmt.Errorf("tracefs has no command for %v", source)
	}
	d := Definition{Line: probe.line(name)}
	names, count := takenNames(), 0
	for _, field := range point.Fields {
		arg, reason := fetcharg.Spell(&point, field.Shape)
		if reason == "" {
			arg = " " + names.claim(field.Name) + "=" + arg
			if count == maxArgs || len(d.Line)+len(arg) > maxLine {
				reason = "the line has as many arguments as the kernel takes"
			}
		}
		if reason != "" {
			d.Omitted = append(d.Omitted, Omission{field.Name, reason})
			continue
		}
		d.Line += arg
		count++
	}
	return d, nil
}

var illegal = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// legal makes a C identifier of at most limit bytes.
func legal(name string, limit int) string {
	name = illegal.ReplaceAllString(name, "_")
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	return name[:min(len(name), limit)]
}

// argNames is the set of an event's field names.
type argNames map[string]bool

// takenNames returns those that the kernel keeps for itself.
func takenNames() argNames {
	return argNames{
		"common_type": true, "common_flags": true, "common_preempt_count": true, "common_pid": true,
		"common_tgid": true, "__probe_ip": true, "__probe_ret_ip": true, "__probe_func": true,
	}
}

func (taken argNames) claim(wanted string) string {
	name := legal(wanted, maxArgName)
	for n := 2; taken[name]; n++ {
		suffix := fmt.Sprint("_", n)
		name = legal(wanted, maxArgName-len(suffix)) + suffix
	}
	taken[name] = true
	return name
}
