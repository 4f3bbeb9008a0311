package code

// Loop is an edge that leads back, with the instructions that lie on the way round.
type Loop struct {
	Back Edge
	Body []int
}

// Loops returns the function's loops, one for each edge that closes one.
func (g *Graph) Loops() []Loop {
	if g.loops != nil {
		return g.loops
	}
	g.link()
	g.loops = []Loop{}
	// A depth-first search numbers each instruction as it enters and as it leaves it.
	entered, left, clock := make([]int, len(g.Insts)), make([]int, len(g.Insts)), 0
	var backs []Edge
	var visit func(i int)
	visit = func(i int) {
		clock++
		entered[i] = clock
		for _, to := range g.succ[i] {
			if entered[to] == 0 {
				visit(to)
			} else if left[to] == 0 {
				backs = append(backs, Edge{i, to})
			}
		}
		left[i] = clock
	}
	for _, root := range g.roots {
		if entered[root] == 0 {
			visit(root)
		}
	}
	seenIn := make([]int, len(g.Insts))
	for n, back := range backs {
		head := back.To
		body := []int{head}
		seenIn[head] = n + 1
		add := func(i int) {
			if i != Outside && seenIn[i] != n+1 && entered[i] > entered[head] && entered[i] <= left[head] {
				seenIn[i], body = n+1, append(body, i)
			}
		}
		add(back.From)
		for next := 1; next < len(body); next++ {
			for _, from := range g.pred[body[next]] {
				add(from)
			}
		}
		g.loops = append(g.loops, Loop{back, body})
	}
	return g.loops
}
