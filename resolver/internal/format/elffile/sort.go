package elffile

import "probescript/internal/addr"

// sortByAddress is a stable radix sort, for tables of up to millions of entries. The result may be items itself.
func sortByAddress[T any](items []T, address func(*T) addr.Link) []T {
	var varying, last addr.Link
	sorted := true
	for i := range items {
		at := address(&items[i])
		if i > 0 {
			varying, sorted = varying|(at^last), sorted && at >= last
		}
		last = at
	}
	if sorted {
		return items
	}
	const digitBits, digits = 11, 1 << 11
	spare := make([]T, len(items))
	for shift := 0; varying>>shift != 0; shift += digitBits {
		for varying>>shift&1 == 0 {
			shift++
		}
		var next [digits]int
		for i := range items {
			next[address(&items[i])>>shift%digits]++
		}
		start := 0
		for digit := range next {
			next[digit], start = start, start+next[digit]
		}
		for i := range items {
			digit := address(&items[i]) >> shift % digits
			spare[next[digit]] = items[i]
			next[digit]++
		}
		items, spare = spare, items
	}
	return items
}

// sortSymbols sorts by address, stably and in place. Symbols are large, so it sorts their indexes and moves each once.
func sortSymbols(symbols []Symbol) {
	type place struct {
		at   addr.Link
		from int
	}
	order := make([]place, len(symbols))
	for i := range symbols {
		order[i] = place{symbols[i].Addr, i}
	}
	order = sortByAddress(order, func(p *place) addr.Link { return p.at })
	for start := range order {
		first, i := symbols[start], start
		for order[i].from != start {
			from := order[i].from
			symbols[i], order[i].from = symbols[from], i
			i = from
		}
		symbols[i], order[i].from = first, i
	}
}
