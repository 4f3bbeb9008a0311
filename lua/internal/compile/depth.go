package compile

import (
	"fmt"

	"github.com/yuin/gopher-lua/parse"
)

// The code generator recurses over the syntax tree, and the parser takes hundreds of bytes for each token that it cannot
// yet reduce. So the depth of the tree is bounded from the tokens, before it is built.
const (
	maxNesting = 1000   // brackets and blocks; Lua 5.1 allows 200
	maxDepth   = 100000 // tokens of the expressions, and elseifs, on one path down the tree
)

// level is a bracket or a block that is open.
type level struct {
	// above is the depth at its opening, which each elseif adds to.
	above int
	// chain counts the tokens of the expression that is being read, and inner is the height of its deepest bracket.
	chain, inner int
	// opened is above as it was at first, and deepest the greatest depth within the level.
	opened, deepest int
}

// depthGauge is given a chunk's tokens in order. The zero value is ready.
type depthGauge struct {
	current  level
	outer    []level
	previous int
}

// next takes the type of a token. It returns what is wrong with a chunk that is too deep, or "".
func (g *depthGauge) next(token int) string {
	l := &g.current
	if g.startsExpression(token) {
		l.chain, l.inner = 0, 0
	}
	g.previous = token
	switch token {
	case parse.TElseIf:
		l.above++
	case ')', ']', '}', parse.TEnd, parse.TUntil:
		if last := len(g.outer) - 1; last >= 0 { // the parser reports one too many
			height := l.deepest - l.opened
			*l, g.outer = g.outer[last], g.outer[:last]
			l.inner = max(l.inner, height)
		}
	default:
		l.chain++
	}
	l.deepest = max(l.deepest, l.above+l.chain+l.inner)
	if l.deepest > maxDepth {
		return fmt.Sprintf("an expression or a chain of elseif is too long, at over %d parts; split it", maxDepth)
	}
	switch token {
	case '(', '[', '{', parse.TFunction, parse.TDo, parse.TIf, parse.TRepeat:
		g.outer = append(g.outer, *l)
		if len(g.outer) > maxNesting {
			return fmt.Sprintf("brackets and blocks nest more than %d deep", maxNesting)
		}
		depth := l.above + l.chain
		*l = level{above: depth, opened: depth, deepest: depth}
	}
	return ""
}

// startsExpression reports whether a token cannot continue the expression before it.
func (g *depthGauge) startsExpression(token int) bool {
	switch token {
	case ',', '=', ';', parse.TBreak, parse.TDo, parse.TElse, parse.TElseIf, parse.TFor, parse.TIf, parse.TIn, parse.TLocal,
		parse.TRepeat, parse.TReturn, parse.TThen, parse.TWhile, parse.TGoto, parse.T2Colon:
		return true
	case parse.TIdent, parse.TFunction:
		switch g.previous {
		case ')', ']', '}', parse.TIdent, parse.TNumber, parse.TString, parse.TNil, parse.TTrue, parse.TFalse, parse.T3Comma, parse.TEnd:
			return true
		}
	}
	return false
}
