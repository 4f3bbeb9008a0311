package lua

import (
	"errors"
	"fmt"
	"os"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/lua/internal/offload"
	"probescript/lua/internal/output"
	"probescript/lua/internal/output/metrics"
	"probescript/lua/internal/output/timeline"
	"probescript/lua/internal/repl"
	"probescript/lua/internal/repl/prompt"
	"probescript/lua/internal/vm"
	"probescript/resolver"
	"probescript/runtime"
)

// session is one call of Run.
type session struct {
	config   Config
	vm       *vm.VM
	out      *output.Streams
	resolver *resolver.Resolver
	trace    *runtime.Trace
	stop     *stopper
	timeline *timeline.Writer // nil without --timeline
	metrics  *metrics.Server  // nil without --metrics

	eventMeta, probeMeta *lua.LTable
	tableToString        *lua.LFunction
	stacks               stackTables
	aggs                 aggregations
	audit                *audit

	probes    []*probe                  // in the order of their making, the detached ones too
	owners    map[*runtime.Probe]*probe // likewise
	attached  map[*runtime.Probe]*probe
	failed    map[*runtime.Probe]*probe // those whose handlers have failed: their events are only counted
	placing   *probe                    // the one that is being made
	handling  *probe                    // the one whose handler is running
	offloader plan.Offloader[runtime.Probe, resolver.Site]
	compiler  *offload.Compiler
	known     *rivals // nil until they are needed after a review
	timers    []*timer
	exitHooks []*lua.LFunction

	user     *runtime.User    // who runs the commands, or nil
	command  []string         // what run() without arguments starts
	process  *runtime.Process // the last command started
	reported *runtime.Process // the last whose end has been looked at

	begun     bool // the first run() or wait() has come, or the end of the script's body
	live      bool // probes are placed as they are made
	announced bool // the "tracing" line is due no more
	stopped   bool // the probes are gone for good
	dropping  bool // events are no longer handled
	busy      bool // a handler, a timer or an on_exit function is running

	reader  *prompt.Reader     // the REPL's input, once it has started
	awaited <-chan prompt.Line // the line that the REPL waits for
	typed   prompt.Line        // that line, once awaited is nil again
	console console

	argument [1]lua.LValue // a handler's, kept here so that a call allocates nothing
	borrowed event         // likewise
	scratch  []byte

	describing int // the calls of tracedToString in progress
}

// stdout gives the VM's io.flush the error that the session otherwise asks for only at its end.
type stdout struct{ *output.Streams }

func (o stdout) Flush() error {
	o.Streams.Flush()
	return o.Err()
}

func newSession(config Config) (*session, error) {
	config.Interactive = config.Interactive || config.Script == nil
	s := &session{
		config: config, command: config.Command,
		owners:   map[*runtime.Probe]*probe{},
		attached: map[*runtime.Probe]*probe{}, failed: map[*runtime.Probe]*probe{},
	}
	if len(s.command) > 0 {
		if _, err := (runtime.Command{Argv: s.command}).Executable(); err != nil {
			return nil, err
		}
	}
	if config.User != "" {
		var err error
		if s.user, err = runtime.LookupUser(config.User); err != nil {
			return nil, err
		}
	}
	s.out = output.New(config.output(), os.Stderr, config.JSON, func() { s.stop.end() })
	say := func(sentence string) { s.out.Say("%s", sentence) }
	s.resolver = newResolver(config, say)
	tracing := runtime.Config{
		Backend: config.Backend, PIDs: config.PIDs, Buffer: config.Buffer, Resolver: s.resolver,
		Warn:   func(sentence string) { s.out.Warn("probescript:", sentence) },
		OnLive: func() { s.live = true; s.announce() },
	}
	*private.Of(&tracing) = &s.offloader
	if config.Explain {
		tracing.Explain = say
	}
	if !config.NoOffload && config.Timeline == "" { // a timeline shows every event
		s.offloader.Compile = s.offload
	}
	var err error
	s.vm, err = vm.New(vm.Options{
		Stdout:  stdout{s.out},
		Exit:    func(L *lua.LState, status int) { vm.Abort(L, exitRequest(status)) },
		Loaded:  s.review,
		Folders: beside(config.Script),
	})
	if err != nil {
		return nil, err
	}
	if s.trace, err = runtime.New(tracing); err != nil {
		s.vm.Close()
		return nil, err
	}
	s.console = console{to: s.out, failed: func() { s.stop.end() }, names: repl.Namespace{VM: s.vm, EventFields: fieldsOfEvent}}
	if config.Output != nil {
		s.console.to = os.Stdout
	}
	s.install()
	s.compiler, s.audit = s.newCompiler(), newAudit(s)
	s.stop = newStopper(s.vm, s.trace.Halt, config.Interactive)
	return s, nil
}

// close releases the session. After a panic it is what removes the probes.
func (s *session) close() {
	_ = s.trace.Close()   // finish has reported its error
	_ = s.closeTimeline() // likewise
	if s.metrics != nil {
		s.metrics.Close()
	}
	s.out.Flush()
	s.audit.alarm.Stop()
	s.stop.close()
	s.vm.Close()
}

// main runs the script's body, and then the trace or the REPL. It returns what ended them early.
func (s *session) main() error {
	err := s.serveMetrics()
	if err == nil {
		err = s.openTimeline()
	}
	if err != nil {
		return fmt.Errorf("probescript: %w", err)
	}
	if s.config.Script != nil {
		err = s.body(s.config.Script)
	}
	if s.config.Interactive {
		if err == nil && s.config.Script != nil {
			if err = s.goLive(); err != nil {
				err = s.placed("probescript:", err)
			}
		}
		return s.runREPL(err)
	}
	switch {
	case err != nil || s.stop.asked():
		return err
	case s.commandWaits():
		err = s.start(s.command)
	default:
		err = s.goLive()
	}
	if err != nil {
		return s.placed("probescript:", err)
	}
	return s.pump(never, func() bool {
		return s.stop.asked() || s.trace.Ended() || s.process == nil && len(s.attached)+len(s.timers) == 0
	})
}

func (s *session) body(script *Script) error {
	chunk, err := s.vm.Load(script.Name, script.Source)
	if err != nil {
		return err
	}
	args := make([]lua.LValue, len(s.config.Args))
	for i, word := range s.config.Args {
		args[i] = lua.LString(word)
	}
	s.stop.watch()
	_, err = s.vm.Call(chunk, args...)
	s.stop.unwatch()
	if errors.Is(err, errStuck) && !errors.As(err, new(callbackError)) {
		return fmt.Errorf("%s: the script %w", script.Name, err)
	}
	return err
}
