package lua

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// finish ends the trace, handles the events that still wait, runs the on_exit functions and prints the results. Its
// argument is the error that ended the script, if any. It returns the exit status.
func (s *session) finish(cause error) int {
	errs := []error{cause, s.drain(), s.outputs.closeTimeline()}
	if err := s.trace.Close(); err != nil {
		errs = append(errs, fmt.Errorf("probescript: %w", err))
	}
	// A script that failed before its trace began has nothing to sum up.
	if s.phase.wentLive() || !isFailure(cause) || errors.Is(cause, errStuck) {
		errs = append(errs, s.callbacks.runExitHooks()...)
	}
	s.printResults()
	errs = append(errs, s.stop.failure())

	closedPipe := errors.Is(s.out.Err(), syscall.EPIPE)
	if err := s.out.Err(); err != nil && !closedPipe {
		errs = append(errs, fmt.Errorf("probescript: the output is incomplete: %w", err))
		s.out.Redirect(os.Stderr) // so that a full disk does not lose the aggregations too
		s.printResults()
	}
	if !closedPipe {
		s.commands.reportSignal()
		s.summary.print()
	}
	status, failed := s.commands.status(), false
	for _, err := range errs {
		if request := exitRequest(0); errors.As(err, &request) {
			status = int(request)
		} else if isFailure(err) && (!closedPipe || !errors.Is(err, errStuck)) {
			s.Report(err)
			failed = true
		}
	}
	if failed {
		return 1
	}
	return status
}

// printResults prints the aggregations that the script has not read, and flushes the output.
func (s *session) printResults() {
	s.aggs.printUnread(s.summary.announced)
	s.out.EndLine()
	s.out.Flush()
}
