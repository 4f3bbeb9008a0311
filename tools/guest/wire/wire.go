// Package wire is what the host and the agent in a guest tell each other, in gob.
package wire

import "time"

const (
	// JobsFile is the guest's file that holds a []Job.
	JobsFile = "/etc/jobs"
	// Port is the name of the virtio serial port to which the agent writes each Message.
	Port = "results"
	// Home is the guest's folder in which jobs start. Everyone may write to it.
	Home = "/test"
)

// Job is a script for busybox's sh. It starts in Home, in a session of its own, with /dev/null as its input. When it
// ends, what is left of its process group is killed.
type Job struct {
	Script string
	User   uint32        // the user and group id: 0, or 65534 for nobody
	Limit  time.Duration // after which it gets SIGTERM, and then SIGKILL; 0 is five minutes
}

// Message is some output of the running job, or its end.
type Message struct {
	Stdout, Stderr  []byte
	Ended, TimedOut bool
	Status          int // as a shell gives it: 128 and the number, for a signal
}
