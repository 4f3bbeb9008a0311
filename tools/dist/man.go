package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"probescript/internal/manual"
	"probescript/internal/usage"
	"probescript/runtime"
)

// flagsPage opens with the forms and the flags, which the man page lays out as its synopsis and options.
const flagsPage = "command-line"

// roff is a page in man(7) that is being written.
type roff struct{ strings.Builder }

// manPage returns probescript(1): the forms, the flags, and the reference pages. A flag that those lack is an error.
func manPage(version string, date time.Time) (string, error) {
	var r roff
	fmt.Fprintf(&r, ".TH PROBESCRIPT 1 %s \"probescript %s\"\n.nh\n.ds AD l\n.ad l\n", date.Format(time.DateOnly), version)
	fmt.Fprintf(&r, ".SH NAME\nprobescript \\- %s\n.SH SYNOPSIS\n", strings.ToLower(usage.Summary[:1])+usage.Summary[1:])
	for _, form := range usage.Forms {
		r.item("`probescript "+form.String()+"`", form.Help)
	}
	opening := sections(flagsPage)[0]
	r.WriteString(".SH DESCRIPTION\n")
	r.text(usage.Summary + ".")
	for _, b := range opening.Blocks {
		if !b.Code && b.Rows == nil {
			r.block(b, false)
		}
	}
	r.WriteString(".SH OPTIONS\n")
	for _, flag := range usage.Flags(runtime.Backends()) {
		meaning, err := meaningOf(flag)
		if err != nil {
			return "", err
		}
		r.item("`"+strings.TrimSpace(flag.String()+" "+flag.Value)+"`", meaning)
	}
	r.sections(sections(flagsPage)[1:], ".SH")
	for _, page := range manual.Reference {
		if page != flagsPage {
			r.sections(sections(page)[:1], ".SH")
			r.sections(sections(page)[1:], ".SS")
		}
	}
	r.WriteString(".SH SEE ALSO\n")
	r.text("The pages that are named here, and a tutorial, are in `" + docPath + "docs` under the prefix, such as `/usr`.")
	return r.String(), nil
}

// sections returns those of a page.
func sections(page string) []manual.Section {
	return slices.DeleteFunc(slices.Clone(manual.Sections()), func(s manual.Section) bool { return s.Page != page })
}

// rows returns those of the tables of a page whose first column has this title.
func rows(page, title string) (found [][]string) {
	for _, s := range sections(page) {
		for _, b := range s.Blocks {
			if len(b.Header) > 0 && b.Header[0] == title {
				found = append(found, b.Rows...)
			}
		}
	}
	return found
}

func meaningOf(flag usage.Flag) (string, error) {
	for _, row := range rows(flagsPage, "Flag") {
		for _, span := range manual.Spans(row[0]) {
			if name, _, _ := strings.Cut(span, " "); name == flag.String() {
				return row[1], nil
			}
		}
	}
	return "", fmt.Errorf("docs/%s.md has no row for %s", flagsPage, flag)
}

func (r *roff) sections(list []manual.Section, macro string) {
	for _, s := range list {
		if macro == ".SH" {
			s.Heading = strings.ToUpper(s.Heading)
		}
		fmt.Fprintln(r, macro, escape(s.Heading))
		for i, b := range s.Blocks {
			r.block(b, i == 0)
		}
	}
}

// block writes a block. The first after a heading needs no break before it.
func (r *roff) block(b manual.Block, first bool) {
	if items, isList := strings.CutPrefix(b.Text, "- "); isList && !b.Code {
		for item := range strings.SplitSeq(items, "\n- ") {
			r.WriteString(".IP \\(bu 2\n")
			r.text(item)
		}
		return
	}
	if !first {
		r.WriteString(".PP\n")
	}
	switch {
	case b.Code:
		r.WriteString(".RS 4\n.EX\n")
		for line := range strings.SplitSeq(b.Text, "\n") {
			fmt.Fprintf(r, "\\&%s\n", escape(line))
		}
		r.WriteString(".EE\n.RE\n")
	case b.Rows != nil:
		fmt.Fprintf(r, "\\fI%s\\fR\n", escape(manual.Plain(strings.Join(b.Header, " / "))))
		for _, row := range b.Rows {
			cells := slices.Clone(row[1:])
			for i := range cells {
				if len(cells) > 1 && i+1 < len(b.Header) {
					cells[i] = b.Header[i+1] + ": " + cells[i]
				}
			}
			r.item(row[0], cells...)
		}
	default:
		r.text(b.Text)
	}
}

// item writes a tag, and some lines below it.
func (r *roff) item(tag string, lines ...string) {
	r.WriteString(".TP\n")
	r.text(tag)
	for i, line := range lines {
		if i > 0 {
			r.WriteString(".br\n")
		}
		r.text(line)
	}
}

// marked matches code or bold text, and pageLink a link.
var (
	marked   = regexp.MustCompile("`([^`]+)`|\\*\\*([^*]+)\\*\\*")
	pageLink = regexp.MustCompile(`\[([^\]]+)\]\([\w./:#-]+\)`)
)

// text writes Markdown as one line.
func (r *roff) text(markdown string) {
	line := escape(strings.Join(strings.Fields(pageLink.ReplaceAllString(markdown, "$1")), " "))
	fmt.Fprintf(r, "\\&%s\n", marked.ReplaceAllString(line, `\fB$1$2\fR`))
}

// escape keeps text from being read as roff, and ASCII from being set as typography (groff_char(7)).
func escape(text string) string {
	var b strings.Builder
	for _, c := range text {
		if name, special := glyphs[c]; special {
			b.WriteString(name)
		} else if c > '~' {
			fmt.Fprintf(&b, `\[u%04X]`, c)
		} else {
			b.WriteRune(c)
		}
	}
	return b.String()
}

var glyphs = map[rune]string{'\\': `\e`, '-': `\-`, '\'': `\(aq`, '"': `\(dq`, '^': `\(ha`, '~': `\(ti`}
