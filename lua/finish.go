package lua

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// exitRequest unwinds the script to end it with a status.
type exitRequest int

func (e exitRequest) Error() string { return fmt.Sprintf("exit(%d)", int(e)) }

// errOver unwinds a script that asks for more events after its trace has ended. It is no failure.
var errOver = errors.New("interrupted")

// finish ends the trace, handles what was captured, runs the on_exit functions and reports. It returns the exit status.
func (s *session) finish(cause error) int {
	causes := []error{cause, s.drain(), s.closeTimeline()}
	if err := s.trace.Close(); err != nil {
		causes = append(causes, fmt.Errorf("probescript: %w", err))
	}
	// A script that failed before its trace began has nothing to sum up.
	if s.live || !isFailure(cause) || errors.Is(cause, errStuck) {
		s.busy = true
		s.vm.Interrupt(nil)                     // one that found no Lua running is not meant for these
		for i := 0; i < len(s.exitHooks); i++ { // one may add another
			_, err := s.vm.Call(s.exitHooks[i])
			causes = append(causes, blame(s.exitHooks[i], err))
		}
	}
	s.printLast()
	causes = append(causes, s.stop.failure())

	closedPipe := errors.Is(s.out.Err(), syscall.EPIPE)
	if err := s.out.Err(); err != nil && !closedPipe {
		causes = append(causes, fmt.Errorf("probescript: the output is incomplete: %w", err))
		s.out.Redirect(os.Stderr) // the aggregations need not go with the disk
		s.printLast()
	}
	if !closedPipe {
		s.reportSignal()
		s.account()
	}
	status, failed := 0, false
	if s.process != nil {
		status, _ = s.process.Status()
	}
	for _, err := range causes {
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

func (s *session) printLast() {
	s.printUnseen()
	s.out.EndLine()
	s.out.Flush()
}

func isFailure(err error) bool {
	return err != nil && !errors.Is(err, errOver) && !errors.As(err, new(exitRequest))
}
