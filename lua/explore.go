package lua

import (
	"errors"
	"fmt"
	"os"

	"probescript/internal/render"
	"probescript/lua/internal/output"
	"probescript/resolver"
	"probescript/runtime"
)

// Explore prints the answer of a subcommand: "list", "lines", "vars" or "define". Only the last takes expressions.
// It starts no command and places no probe. Warnings go to standard error. The error's text is safe for a terminal.
func Explore(config Config, question, spec string, exprs []string) error {
	command, known := exploreCommands[question]
	if !known {
		return fmt.Errorf("there is no subcommand %q", question)
	}
	out := output.New(config.output(), os.Stderr, config.JSON, func() {})
	say := func(sentence string) { out.Say("%s", sentence) }
	trace, err := runtime.New(runtime.Config{PIDs: config.PIDs, Warn: say})
	if err != nil {
		return err
	}
	query := resolver.Query{Spec: spec, Exprs: append([]string(nil), exprs...), Programs: programs(trace, config.Command)}
	defer trace.Close() // it has no probes to remove
	done := showProgress(os.Stderr, config.Quiet, spec)
	found, err := command.run(newResolver(config, say), query)
	done()
	if err != nil {
		return errors.New(render.Error(err))
	}
	for _, site := range found.sites {
		if config.Explain {
			site.explain(out)
		}
	}
	if config.JSON {
		for _, item := range found.Items {
			out.Line(render.JSON(nil, item))
		}
	} else {
		out.Line([]byte(command.layout(found.Value)))
	}
	for _, warning := range found.warnings {
		say("probescript: warning: " + warning)
	}
	out.Flush()
	return out.Err()
}
