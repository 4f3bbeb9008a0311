package capture

import (
	"slices"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// A Rust type that contains itself cannot be unrolled far: the captures multiply at each level, and the first branch takes all
// the room. So a walk visits the nodes that the value really has.

// maxTypesSearched bounds a search of the types inside a type.
const maxTypesSearched = 512

// ownParts returns the types of the fields of a struct, or of all the variants of an enum.
func ownParts(t *types.Type) (parts []*types.Type) {
	for _, v := range t.Layout().Variants {
		parts = append(parts, v.Type)
	}
	for _, m := range t.Fields() {
		parts = append(parts, m.Type)
	}
	return parts
}

// shownParts returns the types of the values that are shown inside one of the type t.
func shownParts(t *types.Type) []*types.Type {
	if t.Kind == types.Reference || t.Kind == types.Array {
		return []*types.Type{t.Elem()}
	}
	switch view := viewOf(lang.InMemory(t, plan.Reg(0))).(type) {
	case nil, lang.Wrapper:
		return ownParts(t)
	case lang.Sequence:
		return []*types.Type{view.Elem}
	case lang.Collection:
		return []*types.Type{view.Value.Type}
	}
	return nil
}

// isRecursive reports whether a value of a Rust type may show another of the same type inside it.
func isRecursive(t *types.Type) bool {
	for i := 0; t.Kind == types.Reference && i < types.MaxNesting; i++ {
		t = t.Elem()
	}
	if t.Kind != types.Struct || t.Lang != types.Rust {
		return false
	}
	queue, seen := shownParts(t), map[string]bool{}
	for next := 0; next < min(len(queue), maxTypesSearched); next++ {
		part := queue[next]
		if part.Kind == types.Struct && part.Tag == t.Tag {
			return true
		}
		if part.Kind != types.Struct || !seen[part.Tag] {
			seen[part.Tag], queue = true, append(queue, shownParts(part)...)
		}
	}
	return false
}

// countLinks counts the fields within a Rust type's own bytes that are a Box of that type, or a reference to it.
func countLinks(t *types.Type) (links int) {
	if t.Kind != types.Struct || t.Lang != types.Rust {
		return 0
	}
	queue := ownParts(t)
	for next := 0; next < min(len(queue), maxTypesSearched); next++ {
		switch part := queue[next]; {
		case refersTo(part, t):
			links++
		case part.Kind == types.Array && refersTo(part.Elem(), t):
			links += int(max(0, part.Count))
		case part.Kind == types.Struct && !hasIndirectView(part):
			queue = append(queue, ownParts(part)...)
		}
	}
	return links
}

func refersTo(reference, t *types.Type) bool {
	return reference.Kind == types.Reference && reference.Elem().Kind == types.Struct && reference.Elem().Tag == t.Tag
}

// isTree reports whether values of a type link to others of it directly. A list is a tree with one link.
func isTree(t *types.Type) bool { return countLinks(t) > 0 }

// needsWalk reports whether x is to be captured as a tree. The first nodes of a list are unrolled, which every back end can read.
func needsWalk(x Operand, c context) bool {
	if _, inMemory := x.Loc.Address(); !inMemory || c.raw || c.unrolled {
		return false
	}
	links := countLinks(x.Type)
	return links > 1 || links == 1 && c.followed > maxFollowed
}

func isConstant(e plan.Expr) bool {
	_, ok := e.(plan.Const)
	return ok
}

// walked captures a sequence with a walk, so that its elements share one set of captures.
func (b *Builder) walked(s lang.Sequence, c context) (plan.Shape, error) {
	elements, why := sliceAsCollection(s)
	if why != nil {
		return nil, why
	}
	elements.First = nil
	return b.collection(elements, c)
}

// tree is the links of a node, as they are found while its captures are built.
type tree struct {
	node *types.Type
	// pointers are the places of the links. Variants that have a link in the same place share one, which is followed if any of
	// its conditions holds.
	pointers   []plan.Expr
	conditions [][]plan.Expr
}

func (t *tree) isLink(reference *types.Type) bool { return t != nil && refersTo(reference, t.node) }

// link captures a node's link to another as an address, and has the walk follow it.
func (b *Builder) link(x Operand, c context) (plan.Shape, error) {
	pointer, err := x.Word()
	if err != nil {
		return nil, err
	}
	t := c.tree
	i := slices.Index(t.pointers, pointer)
	if i < 0 {
		i, t.pointers, t.conditions = len(t.pointers), append(t.pointers, pointer), append(t.conditions, nil)
	}
	t.conditions[i] = append(t.conditions[i], plan.Both(c.when, plan.Const(1)))
	address, err := b.scalar(x, c)
	return linkShape{address}, err
}

// tree captures up to max_items nodes of a tree, depth first.
//
// The cursors are a stack of the nodes that are still to be visited. A round takes the first, and puts all its links in its
// place, with 0 for those that its variant lacks. What drops off the other end is not visited, and so is truncated.
func (b *Builder) tree(root Operand, c context) (plan.Shape, error) {
	if err := b.mayWalk(); err != nil {
		return nil, err
	}
	at, _ := root.Loc.Address()
	walk := &plan.Walk{MaxElements: b.Limits.MaxItems}
	l := &walk.Loop
	node := l.Cursor(at)
	each, links := b.forElements(), &tree{node: root.Type}
	shape := treeShape{}
	shape.nodes.Identity = new(each.Append(plan.Capture{From: node}))
	item, err := each.aggregate(lang.InMemory(root.Type, node), context{depth: c.depth, wrapped: c.wrapped, inList: true, tree: links})
	if b.shapes = each.shapes; err != nil {
		return nil, err
	}
	stack := []plan.Expr{node}
	for len(links.pointers) > 1 && len(stack) < plan.MaxCursors {
		stack = append(stack, l.Cursor(plan.Const(0)))
	}
	var pushed []plan.Expr
	for i, pointer := range links.pointers {
		pushed = append(pushed, plan.Try{X: plan.If(anyOf(links.conditions[i]), pointer, plan.Const(0)), Else: plan.Const(0)})
	}
	popped := append(slices.Clone(stack[1:]), plan.Const(0))
	pushed = append(pushed, popped...)
	for i := range stack {
		l.Next[i] = plan.If(node, pushed[i], popped[i])
	}
	l.While, l.When, l.Rounds = anyOf(stack), node, (walk.MaxElements+1)*max(1, min(len(links.pointers), plan.MaxCursors))+1
	walk.Captures = each.Captures
	shape.nodes.Item, shape.nodes.Captures = item, len(each.Captures)
	shape.nodes.CaptureRef, err = b.addWalk(walk, c.guard(plan.NonNull{X: at}))
	return shape, err
}

// linkShape is the address of another node, marked for treeShape to replace.
type linkShape struct{ address plan.Shape }

const linkMark = "link"

func (l linkShape) Decode(r plan.Record) value.Value {
	v := l.address.Decode(r)
	if v.Kind == value.KindPointer {
		v.Text = linkMark
	}
	return v
}

// treeShape joins the nodes that a walk has listed, of which the first is the root.
type treeShape struct{ nodes plan.Walked }

var notVisited = value.Reason{Code: value.CodeTruncated, Sentence: "it lies too deep, or after the first max_items nodes; capture it by itself"}

func (t treeShape) Decode(r plan.Record) value.Value {
	if fault := r.Fault(t.nodes.Capture); fault != plan.OK && fault != plan.Truncated {
		return t.nodes.Decode(r)
	}
	var root uint64
	visits := map[uint64][]plan.Record{} // references may share a node, or lead back to one
	for node := range r.Elements(t.nodes.Capture, t.nodes.Captures) {
		at, _ := node.Word(t.nodes.Identity.Capture)
		if len(visits) == 0 {
			root = at
		}
		visits[at] = append(visits[at], node)
	}
	if len(visits) == 0 {
		return value.Value{Why: plan.RecordFull}
	}
	var join func(v *value.Value)
	join = func(v *value.Value) {
		if at := v.Bits; v.Kind == value.KindPointer && v.Text == linkMark {
			switch {
			case at == 0:
				*v = value.Value{Why: value.Reason{Code: value.CodeNull, Sentence: "it lies behind a null pointer"}}
			case len(visits[at]) == 0:
				*v = value.Value{Why: notVisited}
			default:
				*v, visits[at] = t.nodes.Item.Decode(visits[at][0]), visits[at][1:]
			}
		}
		for i := range v.Items {
			join(&v.Items[i])
		}
		for i := range v.Members {
			join(&v.Members[i].Value)
		}
	}
	whole := value.Value{Kind: value.KindPointer, Bits: root, Text: linkMark}
	join(&whole)
	return whole
}
