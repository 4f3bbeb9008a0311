package rust

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// btreeMap recognizes BTreeMap, and visits its entries in the order of their keys.
//
// Every node begins with a LeafNode, which has len keys and values, its parent, and its index among the parent's edges. A
// node above the leaves goes on with len+1 edges. Only its height says which kind a node is. A round goes down an edge,
// takes an entry, or climbs from a node that has no more.
func btreeMap(x lang.Operand) lang.View {
	if !x.Is("alloc::collections::btree::map::BTreeMap<") {
		return nil
	}
	var r reader
	rootPointer, rootRef := r.nullable(r.field(x, "root"), "node")
	root, rootHeight := r.word(rootPointer), r.word(r.field(rootRef, "height"))
	leafAt := func(at plan.Expr) lang.Operand { return lang.InMemory(rootPointer.Type.Elem(), at) }
	parentOf := func(at plan.Expr) lang.Operand {
		pointer, _ := r.nullable(r.field(leafAt(at), "parent"))
		return pointer
	}
	lenOf := func(at plan.Expr) plan.Expr { return r.word(r.field(leafAt(at), "len")) }
	zero := plan.Const(0)

	c := lang.Collection{Length: r.word(r.field(x, "length"))}
	l := &c.Loop
	node, parent, used := l.Cursor(root), l.Cursor(zero), l.Cursor(plan.If(root, lenOf(root), zero))
	// descends is not 0 while edge i is still to be visited, which comes before entry i.
	i, height, descends := l.Cursor(zero), l.Cursor(rootHeight), l.Cursor(rootHeight)

	keys, values := r.field(leafAt(node), "keys"), r.field(leafAt(node), "vals")
	internal := lang.InMemory(parentOf(node).Type.Elem(), node)
	edges := r.field(internal, "edges")
	key, value := r.param(x.Type, 0), r.param(x.Type, 1)
	r.expect(r.address(r.field(internal, "data")) == plan.Expr(node) && keys.Type.Kind == types.Array && edges.Type.Count == keys.Type.Count+1)
	r.expect(keys.Type.Elem().Size == key.Size && values.Type.Elem().Size == value.Size)
	child := r.word(element(edges.Type.Elem(), r.address(edges), i))

	hasEntry := plan.Combine(plan.LtU, i, used)
	step := func(down, along, up plan.Expr) plan.Expr {
		return plan.If(descends, down, plan.If(hasEntry, along, up))
	}
	l.While = plan.If(plan.Combine(plan.LeU, used, plan.Const(keys.Type.Count)), node, plan.Fail(plan.Damaged))
	l.When = plan.If(descends, zero, hasEntry)
	l.Next[node] = step(child, node, parent)
	l.Next[parent] = step(node, parent, plan.If(parent, r.word(parentOf(parent)), zero))
	l.Next[used] = step(plan.Try{X: lenOf(child), Else: plan.Fail(plan.Damaged)}, used, plan.If(parent, lenOf(parent), zero))
	l.Next[i] = step(zero, plan.Plus(i, 1), r.word(r.field(leafAt(node), "parent_idx")))
	l.Next[height] = step(plan.Plus(height, -1), height, plan.Plus(height, 1))
	l.Next[descends] = step(plan.Plus(height, -1), height, zero)

	c.Key, c.Value = new(element(key, r.address(keys), i)), element(value, r.address(values), i)
	return r.view(c, x.Lock)
}

// btreeSet recognizes BTreeSet.
func btreeSet(x lang.Operand) lang.View {
	if !x.Is("alloc::collections::btree::set::BTreeSet<") {
		return nil
	}
	var r reader
	return keysOf(btreeMap(r.field(x, "map")), r.param(x.Type, 0))
}
