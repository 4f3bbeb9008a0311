package crosscheck

// pair is a true pass with the event for it. One of them is nil for a missed pass or an extra event.
type pair struct{ pass, event *event }

// align pairs events with passes, in order. If their numbers differ, only those of one time can be a pair, and of
// the ways to choose it takes that in which most values agree.
func align(passes, events []event) []pair {
	var pairs []pair
	if len(passes) == len(events) {
		for i := range passes {
			pairs = append(pairs, pair{&passes[i], &events[i]})
		}
		return pairs
	}
	// best[i][j] is the score of the passes from i on with the events from j on.
	best := make([][]int, len(passes)+1)
	for i := len(passes); i >= 0; i-- {
		best[i] = make([]int, len(events)+1)
		for j := len(events) - 1; j >= 0 && i < len(passes); j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+score(passes[i], events[j]))
		}
	}
	for i, j := 0, 0; i < len(passes) || j < len(events); {
		switch {
		case j == len(events) || i < len(passes) && best[i][j] == best[i+1][j]:
			pairs, i = append(pairs, pair{pass: &passes[i]}), i+1
		case i == len(passes) || best[i][j] == best[i][j+1]:
			pairs, j = append(pairs, pair{event: &events[j]}), j+1
		default:
			pairs, i, j = append(pairs, pair{&passes[i], &events[j]}), i+1, j+1
		}
	}
	return pairs
}

func score(pass, e event) int {
	if pass.time() != e.time() {
		return 0
	}
	const forPairing = 100
	n := forPairing
	for i, v := range e.values {
		if v == pass.values[i] {
			n++
		}
	}
	return n
}
