// Agent runs in a guest: it runs the jobs one after another, and sends their output and status to the host.
package main

import (
	"cmp"
	"context"
	"encoding/gob"
	"log"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"probescript/tools/guest/wire"
)

const (
	defaultLimit = 5 * time.Minute
	// grace is how long a job has after SIGTERM, and how long its children may keep its output open.
	grace = 5 * time.Second
)

func main() {
	log.SetFlags(0)
	file, err := os.Open(wire.JobsFile)
	check(err)
	var jobs []wire.Job
	check(gob.NewDecoder(file).Decode(&jobs))
	port, err := os.OpenFile(os.Args[1], os.O_WRONLY, 0)
	check(err)
	var mutex sync.Mutex
	encoder := gob.NewEncoder(port)
	send := func(message wire.Message) {
		mutex.Lock()
		defer mutex.Unlock()
		check(encoder.Encode(message))
	}
	for _, job := range jobs {
		run(job, send)
	}
	// Powering off could drop what the port has not yet delivered, so the host ends the guest.
	time.Sleep(time.Hour)
}

// check reports an error on the console, and ends the guest.
func check(err error) {
	if err != nil {
		log.Fatal("agent: ", err)
	}
}

type writer func([]byte)

func (w writer) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}

func run(job wire.Job, send func(wire.Message)) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(job.Limit, defaultLimit))
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", job.Script)
	cmd.Dir, cmd.Env = wire.Home, []string{"PATH=/usr/local/bin:/bin", "HOME=/tmp"}
	cmd.Stdout = writer(func(data []byte) { send(wire.Message{Stdout: data}) })
	cmd.Stderr = writer(func(data []byte) { send(wire.Message{Stderr: data}) })
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: job.User, Gid: job.User}}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }, grace
	if err := cmd.Run(); cmd.ProcessState == nil {
		check(err)
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It fails where nothing is left.
	end := wire.Message{Ended: true, TimedOut: ctx.Err() != nil, Status: cmd.ProcessState.ExitCode()}
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		end.Status = 128 + int(wait.Signal())
	}
	send(end)
}
