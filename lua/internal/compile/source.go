package compile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\n\r", "\n", "\r", "\n")

// Parse returns the statements of source, or an *Error. It skips a byte-order
// mark and a "#!" line, and reads <"x", "y"> after "(" or "," as {"x", "y"}.
func Parse(name string, source []byte) ([]ast.Stmt, error) {
	if isUTF16(source) {
		return nil, &Error{Name: name, Line: 1, Message: "the text is UTF-16; save it as UTF-8"}
	}
	text := []byte(lineEnds.Replace(strings.TrimPrefix(string(source), "\ufeff")))
	if bytes.HasPrefix(text, []byte("#!")) {
		copy(text, "--")
	}
	if err := prepare(name, text); err != nil {
		return nil, err
	}
	body, err := parse.Parse(bytes.NewReader(text), name)
	if failure := (*parse.Error)(nil); errors.As(err, &failure) {
		return nil, syntaxError(failure, text)
	}
	return body, err
}

func isUTF16(source []byte) bool {
	start := string(source[:min(2, len(source))])
	return start == "\xff\xfe" || start == "\xfe\xff" || len(start) == 2 && strings.Count(start, "\x00") == 1
}

// prepare goes over the tokens. It refuses a text that is too deep to parse, and turns the brackets of <"x"> into
// braces in place, so that positions are kept.
func prepare(name string, text []byte) error {
	lines := bytes.Split(text, []byte("\n"))
	scanner := parse.NewScanner(bytes.NewReader(text), "")
	var opening *byte
	var gauge depthGauge
	var lexer parse.Lexer
	for previous := 0; ; {
		token, err := scanner.Scan(&lexer)
		if err != nil || token.Type == parse.EOF {
			if opening != nil { // the next line may close it
				*opening = '{'
			}
			return nil
		}
		if problem := gauge.next(token.Type); problem != "" {
			return &Error{Name: name, Line: token.Pos.Line, Message: problem}
		}
		switch {
		case token.Type == '<' && (previous == '(' || previous == ','):
			opening = &lines[token.Pos.Line-1][token.Pos.Column-1]
		case token.Type == '>' && opening != nil:
			*opening, lines[token.Pos.Line-1][token.Pos.Column-1] = '{', '}'
			opening = nil
		case token.Type != parse.TString && token.Type != ',':
			opening = nil
		}
		previous = token.Type
	}
}

func syntaxError(failure *parse.Error, text []byte) *Error {
	e := &Error{Name: failure.Pos.Source, Line: failure.Pos.Line}
	problem := strings.ToLower(failure.Message)
	if problem == "parse error" {
		problem = "syntax error"
	}
	openString := problem == "unterminated string"
	if e.Line == parse.EOF {
		e.Line = 1 + bytes.Count(bytes.TrimRight(text, "\n"), []byte("\n"))
		e.Incomplete = !openString
	} else if openString { // the scanner has passed the line's end
		e.Line--
	}
	if e.Incomplete {
		e.Message = problem + " at the end of the text; is something left open?"
	} else {
		quoted := fmt.Sprintf("%.40q", failure.Token)
		e.Message = fmt.Sprintf("%s near '%s'", problem, quoted[1:len(quoted)-1])
	}
	return e
}
