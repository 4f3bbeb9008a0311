package render

import (
	"errors"
	"fmt"
	"testing"
)

func TestOnlyJoiningGivesAnErrorLines(t *testing.T) {
	odd, plain := errors.New("no a\nb\x1b"), errors.New("plain")
	for want, err := range map[string]error{
		`no a\nb\x1b`:                         odd,
		`c\nd: no a\nb\x1b` + "\nplain; then": fmt.Errorf("c\nd: %w; then", errors.Join(odd, plain)),
		`plain, no a\nb\x1b`:                  fmt.Errorf("%w, %w", plain, odd),
	} {
		if got := Error(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
