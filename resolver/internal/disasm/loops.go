package disasm

import "slices"

// Loop is a back edge, with the instructions of its loop. The header comes first.
type Loop struct {
	Back Edge
	Body []int
}

// search is a depth-first search, which numbers each instruction as it enters and as it leaves it.
type search struct {
	entered, left []int32
	// order numbers the instructions in reverse postorder, and earliest is the least number that each can lead to.
	order, earliest []int32
	// backs are the edges that close a loop, and bodies those of the loops that have been asked for.
	backs  []Edge
	bodies map[Edge][]int
}

func (g *Graph) searched() *search {
	if g.search != nil {
		return g.search
	}
	g.link()
	s := &search{entered: make([]int32, len(g.Insts)), left: make([]int32, len(g.Insts)), bodies: map[Edge][]int{}}
	var clock int32
	var postorder []int
	var visit func(i int)
	visit = func(i int) {
		clock++
		s.entered[i] = clock
		for _, to := range g.succ[i] {
			if s.entered[to] == 0 {
				visit(to)
			} else if s.left[to] == 0 {
				s.backs = append(s.backs, Edge{i, to})
			}
		}
		s.left[i], postorder = clock, append(postorder, i)
	}
	for _, root := range g.roots {
		if s.entered[root] == 0 {
			visit(root)
		}
	}
	s.number(g, postorder)
	g.search = s
	return s
}

func (s *search) number(g *Graph, postorder []int) {
	s.order, s.earliest = make([]int32, len(g.Insts)), make([]int32, len(g.Insts))
	var work []int
	for n, first := range slices.Backward(postorder) {
		s.order[first] = int32(len(postorder) - n)
		for work = append(work, first); len(work) > 0; {
			i := work[len(work)-1]
			if work = work[:len(work)-1]; i != Outside && s.earliest[i] == 0 {
				s.earliest[i], work = s.order[first], append(work, g.pred[i]...)
			}
		}
	}
}

// Loops returns the function's loops, one for each edge that closes one.
func (g *Graph) Loops() []Loop { return g.loopsWhere(func(Edge) bool { return true }) }

// LoopsAt returns the loops that have instruction i at their head.
func (g *Graph) LoopsAt(i int) []Loop {
	return g.loopsWhere(func(back Edge) bool { return back.To == i })
}

func (g *Graph) loopsWhere(wanted func(back Edge) bool) []Loop {
	s := g.searched()
	var loops []Loop
	for _, back := range s.backs {
		if !wanted(back) {
			continue
		}
		if s.bodies[back] == nil {
			s.bodies[back] = g.body(s, back)
		}
		loops = append(loops, Loop{back, s.bodies[back]})
	}
	return loops
}

func (g *Graph) body(s *search, back Edge) []int {
	head, seen := back.To, make([]bool, len(g.Insts))
	body := []int{head}
	add := func(i int) {
		if i != Outside && !seen[i] && s.entered[i] > s.entered[head] && s.entered[i] <= s.left[head] {
			seen[i], body = true, append(body, i)
		}
	}
	add(back.From)
	for next := 1; next < len(body); next++ {
		for _, from := range g.pred[body[next]] {
			add(from)
		}
	}
	return body
}
