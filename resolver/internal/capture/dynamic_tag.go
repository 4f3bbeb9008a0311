package capture

import (
	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/types"
)

// typeTag is the captures that say which type a Go interface holds.
type typeTag struct {
	program DynamicTypes
	// link is the address of the type's descriptor less the probed file's load bias, or 0 for a nil interface.
	link plan.CaptureRef
	// runtime is the address itself. It is set where the descriptor may lie in a plugin or its host.
	runtime *plan.CaptureRef
}

func (b *Builder) typeTag(d lang.Dynamic, c context) (tag typeTag, err error) {
	tag.program = b.Dynamic
	tag.link, err = b.Add(plan.Capture{From: c.guard(plan.If(d.NonNil, b.Dynamic.Link(d.Descriptor), plan.Const(0)))})
	if err == nil && b.Dynamic.Module().Shared {
		tag.runtime = new(plan.CaptureRef)
		*tag.runtime, err = b.Add(plan.Capture{From: c.guard(plan.If(d.NonNil, d.Descriptor, plan.Const(0))), Symbolic: true})
	}
	return tag, err
}

// goFile is a file that plan.Unwinder has found mapped in a process.
type goFile interface {
	GoType(at addr.Link) (name string, t *types.Type, direct bool)
}

// typeChoice is the shape of a value that depends on the type in an interface.
type typeChoice struct {
	typeTag
	// shapeOf and cases are used under the program's lock.
	shapeOf func(name string, t *types.Type, direct bool) plan.Shape
	cases   map[descriptor]plan.Shape
}

// descriptor is where a type is described. The file is nil for the probed one.
type descriptor struct {
	file goFile
	at   addr.Link
}

// choice returns the shape that is shapeOf the type at each hit.
func (tag typeTag) choice(shapeOf func(name string, t *types.Type, direct bool) plan.Shape) plan.Shape {
	return typeChoice{tag, shapeOf, map[descriptor]plan.Shape{{}: plan.Missing(golang.NilInterface)}}
}

// shape returns the shape for a descriptor, or nil if there is none at that place.
func (c typeChoice) shape(of descriptor) plan.Shape {
	c.program.Lock()
	defer c.program.Unlock()
	if shape, ok := c.cases[of]; ok {
		return shape
	}
	typeAt := c.program.TypeAt
	if of.file != nil {
		typeAt = of.file.GoType
	}
	name, t, direct := typeAt(of.at)
	if name == "" {
		return nil
	}
	c.cases[of] = c.shapeOf(name, t, direct)
	return c.cases[of]
}

// Decode implements plan.Shape. A descriptor outside the probed file is looked up in the file that the process had mapped there.
func (c typeChoice) Decode(r plan.Record) value.Value {
	return plan.Choice{Tag: c.link, Case: func(link uint64) plan.Shape {
		shape := c.shape(descriptor{at: addr.Link(link)})
		if shape == nil && c.runtime != nil && r.Unwinder != nil {
			at, _ := r.Word(c.runtime.Capture)
			found, link := r.Unwinder.FileAt(addr.Runtime(at))
			if file, ok := found.(goFile); ok {
				shape = c.shape(descriptor{file, link})
			}
		}
		if shape == nil {
			return plan.Missing(golang.UnknownType)
		}
		return shape
	}}.Decode(r)
}
