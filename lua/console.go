package lua

import (
	"fmt"
	"io"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/lua/internal/repl"
	"probescript/lua/internal/vm"
)

// maxListing limits the lines that the prompt shows of a listing. A large program has thousands of functions.
const maxListing = 200

// console writes the answers that are meant for the person at the prompt: help, and the values of a line.
type console struct {
	// to is the script's output, or standard output if Config.Output sends the script's output elsewhere.
	to     io.Writer
	failed func() // called if a write fails
	names  repl.Namespace
	// typed says that the REPL reads a terminal, so that a long listing is cut short.
	typed bool
}

// help([topic])
func (c *console) help(a args) int {
	topic := "A short tour"
	if a.GetTop() > 0 {
		topic = c.topicOf(a)
	}
	entry, err := c.names.Help(topic)
	if err != nil {
		a.fail("%w", err)
	}
	c.writeLine([]byte(entry))
	return 0
}

// topicOf returns the topic that help's argument stands for. A string is its own topic.
func (c *console) topicOf(a args) string {
	value := a.Get(1)
	if _, ok := held[*event](value); ok {
		return "Events"
	}
	if _, ok := held[*probe](value); ok {
		return "Probes"
	}
	if _, ok := held[*aggregation](value); ok {
		return "aggregations"
	}
	if text, ok := value.(lua.LString); ok {
		return string(text)
	}
	topic := c.names.TopicOf(value)
	if topic == "" {
		a.expected(1, `name such as "probe", or a built-in function,`)
	}
	return topic
}

// show prints values as print does, but with the contents of tables, and with control characters escaped.
func (c *console) show(a args) int {
	var b []byte
	for i := 1; i <= a.GetTop(); i++ {
		if i > 1 {
			b = append(b, '\t')
		}
		d := describer{args: a}
		v := d.describe(a.Get(i))
		if a.Get(i).Type() == lua.LTNumber {
			b = append(b, vm.ToString(a.LState, a.Get(i))...)
		} else if from := originOf(a.Get(i)); from != nil && from.layout != nil {
			b = append(b, c.shorten(from.layout(v))...)
		} else if v.Text != "" {
			b = render.Lines(b, v.Text)
		} else {
			b = render.Block(b, v)
		}
	}
	c.writeLine(b)
	return 0
}

// shorten cuts a listing to maxListing lines, if a person is to read it.
func (c *console) shorten(listing string) string {
	lines := strings.Split(listing, "\n")
	if !c.typed || len(lines) <= maxListing {
		return listing
	}
	return fmt.Sprintf("%s\nand %s; print(_) shows all, and a narrower spec fewer",
		strings.Join(lines[:maxListing], "\n"), plural(uint64(len(lines)-maxListing), "more line"))
}

func (c *console) writeLine(b []byte) {
	if _, err := c.to.Write(append(b, '\n')); err != nil {
		c.failed()
	}
}
