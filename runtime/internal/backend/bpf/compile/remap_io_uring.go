package compile

import "github.com/cilium/ebpf/asm"

// io_uring runs madvise, and writes to /proc/PID/mem, on worker threads of the process (io_uring/io-wq.c). The hooks fire there too,
// and take the arguments from the worker's current request.

// IOWorkers has the offsets that lead from such a thread to its request.
type IOWorkers struct {
	// These are task_struct.flags, task_struct.worker_private and io_worker.cur_work,
	TaskFlags, Worker, CurrentWork int32
	// these are in struct io_kiocb,
	Work, Opcode, File int32
	// and these in struct io_madvise, which lies at the start of that.
	Address, Length, Advice int32
}

// ioWorker is PF_IO_WORKER, in a task's flags.
const ioWorker = 0x10

// These are from enum io_uring_op.
const opWritev, opWriteFixed, opWrite, opMadvise, opWritevFixed = 2, 5, 23, 25, 61

// currentRequest leaves the current worker's io_kiocb in R8, and its opcode in R0. Between requests that is 0, a no-op.
func (c *compiler) currentRequest(w IOWorkers) {
	c.emit(asm.FnGetCurrentTask.Call())
	c.peek(w.Worker, asm.DWord)
	c.peek(w.CurrentWork, asm.DWord)
	c.emit(asm.Sub.Imm(asm.R0, w.Work), asm.Mov.Reg(asm.R8, asm.R0))
	c.peek(w.Opcode, asm.Byte)
}

func (c *compiler) ofRequest(offset int32, size asm.Size) {
	c.emit(asm.Mov.Reg(asm.R0, asm.R8))
	c.peek(offset, size)
}

// watchQueuedAdvice checks the range whose pages the current request drops.
func (c *compiler) watchQueuedAdvice(env RemapEnv, done label) {
	w, length := env.Memory.Workers, asm.DWord
	if w.Advice-w.Length == 4 { // as in Linux 6.1
		length = asm.Word
	}
	c.ifImm(asm.JNE, asm.R0, opMadvise, done)
	c.ofRequest(w.Advice, asm.Word)
	c.emit(asm.Mov.Reg(asm.R1, asm.R0))
	c.ifDiscards(done)
	c.ofRequest(w.Address, asm.DWord)
	c.emit(asm.Mov.Reg(asm.R6, asm.R0))
	c.ofRequest(w.Length, length)
	c.emit(asm.Mov.Reg(asm.R1, asm.R6), asm.Mov.Reg(asm.R2, asm.R0))
	c.check(env, Discards)
}

// watchQueuedWrites reports a request that writes to /proc/PID/mem.
func (c *compiler) watchQueuedWrites(env RemapEnv, done label) {
	writes := c.label()
	for _, opcode := range []int32{opWritev, opWriteFixed, opWrite, opWritevFixed} {
		c.ifImm(asm.JEq, asm.R0, opcode, writes)
	}
	c.jump(done)
	c.mark(writes)
	c.ofRequest(env.Memory.Workers.File, asm.DWord)
	c.ifMemoryFile(env.Memory, done)
	c.reportMayAlter(env, done)
}
