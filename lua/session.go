package lua

import (
	"errors"
	"fmt"
	"os"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/lua/internal/output"
	"probescript/lua/internal/repl"
	"probescript/lua/internal/repl/prompt"
	"probescript/lua/internal/vm"
	"probescript/resolver"
	"probescript/runtime"
)

// session is one call of Run. It owns the parts, runs the event loop, and has the builtins that need several parts.
//
// A part may use those that are listed above it, and none knows the session. The parts are held by value, so that an
// event reaches them without following a pointer; a session must therefore not be copied.
type session struct {
	config Config
	phase  phase
	clocks sync.Once // see startClocks

	vm    *vm.VM
	out   *output.Streams
	trace *runtime.Trace
	stop  *stopper

	bind      binder
	values    converter
	events    eventWrapper
	outputs   outputs
	console   console
	callbacks callbacks
	timers    timers
	probes    probeTable
	commands  commands
	explorer  explorer
	bounds    boundsTracker
	aggs      aggregations
	offload   offloadPolicy
	summary   summary

	// awaited delivers the line that the REPL is waiting for. The event loop puts that in typed, and sets awaited to nil.
	awaited <-chan prompt.Line
	typed   prompt.Line
}

// stdout gives the VM's io.flush the error that the session otherwise asks for only at its end.
type stdout struct{ *output.Streams }

func (o stdout) Flush() error {
	o.Streams.Flush()
	return o.Err()
}

// newSession makes the Lua state and the trace. The session must be closed.
func newSession(config Config) (*session, error) {
	config.Interactive = config.Interactive || config.Script == nil
	user, err := checkCommand(config)
	if err != nil {
		return nil, err
	}
	s := &session{config: config}
	s.out = output.New(config.output(), os.Stderr, config.JSON, func() { s.stop.end() })
	s.vm, err = vm.New(vm.Options{
		Stdout:  stdout{s.out},
		Exit:    func(L *lua.LState, status int) { vm.Abort(L, exitRequest(status)) },
		Loaded:  s.offload.review,
		Folders: moduleFolders(config.Script),
	})
	if err != nil {
		return nil, err
	}

	say := func(sentence string) { s.out.Say("%s", sentence) }
	files, hooks := newResolver(config, say), new(plan.Offloader[runtime.Probe, resolver.Site])
	tracing := runtime.Config{
		Backend: config.Backend, PIDs: config.PIDs, Buffer: config.Buffer, Resolver: files,
		Warn: func(sentence string) { s.out.Warn("probescript:", sentence) },
		OnLive: func() {
			s.phase.advance(phaseLive)
			s.summary.announce(s.commands.argv)
		},
	}
	*private.Of(&tracing) = hooks
	if config.Explain {
		tracing.Explain = say
	}
	if !config.NoOffload && config.Timeline == "" { // a timeline shows every event
		hooks.Compile = s.offload.compile
	}
	if s.trace, err = runtime.New(tracing); err != nil {
		s.vm.Close()
		return nil, err
	}
	s.stop = newStopper(s.vm, s.trace.Halt, config.Interactive)

	s.makeParts(files, hooks, user)
	s.install()
	// Both analyses of Lua code must see the builtins before a script can change them.
	s.offload.compiler = newOffloadCompiler(s.vm, s.aggs.meta)
	s.bounds.analysis = newFlowAnalysis(s.vm, s.aggs.meta, s.probes.meta)
	return s, nil
}

// makeParts gives each part the others that it uses.
func (s *session) makeParts(files *resolver.Resolver, hooks *plan.Offloader[runtime.Probe, resolver.Site], user *runtime.User) {
	config := s.config
	s.bind = binder{s.vm.L, config.Script}
	s.values.init(s.vm, s.bind)
	s.events.init(s.bind, &s.values)
	s.outputs = outputs{out: s.out, json: config.JSON, terminal: config.printsToTerminal()}
	s.console = console{to: s.out, failed: s.stop.end, names: repl.Namespace{VM: s.vm, EventFields: fieldsOfEvent}}
	if config.Output != nil {
		s.console.to = os.Stdout
	}
	s.callbacks = callbacks{vm: s.vm, stop: s.stop}
	s.timers = timers{phase: &s.phase}
	s.probes = newProbeTable()
	s.commands = commands{
		trace: s.trace, out: s.out, stop: s.stop,
		argv: config.Command, user: user, stdoutToStderr: config.JSON && config.Output == nil,
	}
	s.explorer = explorer{
		resolver: files, commands: &s.commands, values: &s.values, out: s.out, quiet: config.Quiet,
		interrupted: func() bool { return !s.phase.ended() && s.stop.requested() },
	}
	s.bounds = boundsTracker{trace: s.trace, probes: &s.probes, timers: &s.timers, callbacks: &s.callbacks, outputs: &s.outputs}
	s.bounds.startTicker()
	s.aggs = aggregations{phase: &s.phase, values: &s.values, outputs: &s.outputs, callbacks: &s.callbacks, bounds: &s.bounds}
	s.offload = offloadPolicy{hooks: hooks, probes: &s.probes, out: s.out, explains: config.Explain}
	s.offload.tables = lentTables{values: &s.values, phase: &s.phase, timers: &s.timers, interactive: config.Interactive}
	s.summary = summary{phase: &s.phase, trace: s.trace, probes: &s.probes, out: s.out, pids: config.PIDs, quiet: config.Quiet}
}

// close releases the session. After a panic it is what removes the probes.
func (s *session) close() {
	_ = s.trace.Close() // finish has reported its error
	s.outputs.close()
	s.bounds.stopTicker()
	s.stop.close()
	s.vm.Close()
}

// main runs the script's body, and then the trace or the REPL. It returns the error that ended them early.
func (s *session) main() error {
	err := s.outputs.open(s.config, s.stop)
	if err != nil {
		return fmt.Errorf("probescript: %w", err)
	}
	if s.config.Script != nil {
		err = s.runBody(s.config.Script)
	}
	if s.config.Interactive {
		if err == nil && s.config.Script != nil {
			if err = s.goLive(); err != nil {
				err = s.probes.attribute("probescript:", err)
			}
		}
		return s.runREPL(err)
	}
	switch {
	case err != nil || s.stop.requested():
		return err
	case s.commands.pending():
		err = s.start(s.commands.argv)
	default:
		err = s.goLive()
	}
	if err != nil {
		return s.probes.attribute("probescript:", err)
	}
	return s.dispatch(noDeadline, func() bool {
		idle := s.commands.process == nil && len(s.probes.attached)+len(s.timers.all) == 0
		return s.stop.requested() || s.trace.Ended() || idle
	})
}

// runBody runs a script's main chunk.
func (s *session) runBody(script *Script) error {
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
