package compile

import (
	"math/bits"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/plan"
)

// A program is not told what a process has mapped. It asks the kernel which file is mapped at a return
// address, with bpf_find_vma (Linux 5.17), and knows that file by a fingerprint: a hash of its file system, inode number,
// ctime and size. So no dlopen, dlclose, mremap, fork or exec can make it use another file's table, and neither can writing
// to the file. A program that meets a new fingerprint asks for its table.

// Files has the offsets that lead from a mapping to the fingerprint of its file.
type Files struct {
	// These are in struct vm_area_struct,
	Start, End, PageOffset, File int32
	// this in struct file,
	Inode int32
	// and these in struct inode.
	Superblock, Number, Size, ChangedSeconds, ChangedNanoseconds int32
	// Changes is nil in a kernel that does not count those of a process's mappings.
	Changes *Changes
}

// Unwinding is what a program needs to unwind stacks.
type Unwinding struct {
	Files    Files
	PageSize int32
	// These are maps of the specs with the same names.
	Tables, Chunks, Asked, Rules, Recent *ebpf.Map
}

// The rows of all tables are numbered in one series, and stored in chunks.
const (
	// ChunkRows is the number of rows in a chunk.
	ChunkRows = 128
	// MaxRows is that in all of them.
	MaxRows = 1 << 22
	// MaxFiles bounds the files that are asked for.
	MaxFiles = 1 << 14

	rowSize  = int32(unsafe.Sizeof(plan.UnwindRow{}))
	ruleBits = 14
)

// Table says which rows are a file's.
type Table struct{ First, Rows uint32 }

// The maps of Unwinding. No entry of Tables or Chunks may be changed or deleted, since a program may be reading it.
var (
	// Tables has the Table of a fingerprint.
	Tables = MapSpec{"ps_unwind", ebpf.Hash, 8, uint32(unsafe.Sizeof(Table{})), MaxFiles, unix.BPF_F_NO_PREALLOC}
	// Chunks has ChunkRows of plan.UnwindRow, by the number of the first over ChunkRows.
	Chunks = MapSpec{"ps_unwind_rows", ebpf.Hash, 4, ChunkRows * uint32(rowSize), MaxRows / ChunkRows, unix.BPF_F_NO_PREALLOC}
	// Asked has the fingerprints for which a TableRequest was sent.
	Asked = MapSpec{"ps_unwind_asked", ebpf.Hash, 8, 1, MaxFiles, unix.BPF_F_NO_PREALLOC}
	// Rules caches the results of searches. An entry is a rule, and then that XOR its unwindPlace. So one that two CPUs write at
	// once matches no place, and there is no lock.
	Rules = MapSpec{"ps_unwind_rules", ebpf.Array, 4, 16 << ruleBits, 1, 0}
)

// AsksForTable is the Point of a Header in the ring that a TableRequest follows. Only its PID and Time are set.
const AsksForTable = 1 << 31

// TableRequest asks for the table of the file that is mapped at an address.
type TableRequest struct {
	Fingerprint uint64
	At          addr.Runtime
}

// The words of a mapping that was met during this hit. There are keptMappings from unwindMapped on, the latest first.
const (
	mappingStart  int16 = 8 * iota
	mappingLength       // 0 for none
	mappingOffset       // the position of its start in the file
	mappingFile         // the fingerprint
	mappingSize

	keptMappings = 4
)

func (c *compiler) forgetMappings() {
	for i := range int16(keptMappings) {
		c.zero(c.unwinding+unwindMapped+i*mappingSize+mappingLength, 8)
	}
}

// findRule sets unwindRule and unwindPlace for unwindPC. It overwrites R7 and R8.
func (c *compiler) findRule(failed label) {
	const entry, place = asm.R7, asm.R8
	mapped, known := c.label(), c.label()
	// try goes to mapped with the offset in R1 and the fingerprint in R0, if the nth mapping has the address.
	try := func(n int16) {
		other, at := c.label(), unwindMapped+n*mappingSize
		c.emit(c.getUnwinding(asm.R1, unwindPC), c.getUnwinding(asm.R2, at+mappingStart), asm.Sub.Reg(asm.R1, asm.R2), c.getUnwinding(asm.R2, at+mappingLength))
		c.ifReg(asm.JGE, asm.R1, asm.R2, other)
		c.emit(c.getUnwinding(asm.R2, at+mappingOffset), asm.Add.Reg(asm.R1, asm.R2), c.getUnwinding(asm.R0, at+mappingFile))
		c.jump(mapped)
		c.mark(other)
	}
	for n := range int16(keptMappings) {
		try(n)
	}
	c.callWithScratch(routine{"find_file", c.findFile})
	try(0)
	c.jump(failed)

	c.mark(mapped)
	c.emit(asm.Sub.Imm(asm.R1, 1), c.putUnwinding(unwindOffset, asm.R1), c.putUnwinding(unwindFile, asm.R0))
	c.mix()
	c.emit(asm.Mov.Reg(place, asm.R0), c.putUnwinding(unwindPlace, place), asm.RSh.Imm(asm.R0, 64-ruleBits), asm.LSh.Imm(asm.R0, 4))
	c.emit(asm.LoadMapValue(entry, c.env.Unwinding.Rules.FD(), 0), asm.Add.Reg(entry, asm.R0))
	c.emit(asm.LoadMem(asm.R0, entry, 0, asm.DWord), asm.LoadMem(asm.R1, entry, 8, asm.DWord), asm.Xor.Reg(asm.R1, asm.R0))
	c.emit(c.putUnwinding(unwindRule, asm.R0))
	c.ifReg(asm.JEq, asm.R1, place, known)
	c.callWithScratch(routine{"search_table", c.searchTable})
	c.ifImm(asm.JNE, asm.R0, 0, failed)
	c.emit(c.getUnwinding(asm.R0, unwindRule), asm.StoreMem(entry, 0, asm.R0, asm.DWord), asm.Xor.Reg(asm.R0, place), asm.StoreMem(entry, 8, asm.R0, asm.DWord))
	c.mark(known)
}

// callWithScratch calls a routine with the index of the scratch buffer.
func (c *compiler) callWithScratch(r routine) {
	c.emit(get(asm.R1, atIndex), asm.Mov.Imm(asm.R2, 0))
	c.call(r)
}

// findFile is a routine that takes the index of the scratch buffer. It puts the mapping of a file at unwindPC first among those
// that are kept. There is none while another thread is changing the mappings.
func (c *compiler) findFile() {
	done := c.label()
	c.findScratch(asm.R1, done)
	for at := unwindWindow - 8; at >= unwindMapped+mappingSize; at -= 8 {
		c.emit(c.getUnwinding(asm.R1, at-mappingSize), c.putUnwinding(at, asm.R1))
	}
	c.emit(get(asm.R1, atIndex), c.getUnwinding(asm.R7, unwindPC))
	c.findVMA(routine{"take_file", func() {
		leave := c.label()
		c.emit(asm.Mov.Reg(asm.R7, asm.R2), asm.LoadMem(asm.R1, asm.R3, 0, asm.DWord))
		c.findScratch(asm.R1, leave)
		c.describeMapping(c.env.Unwinding.Files, c.env.Unwinding.PageSize, c.unwinding+unwindMapped, leave)
		c.mark(leave)
		c.ret(0)
	}})
	c.mark(done)
	c.ret(0)
}

// findVMA calls a callback if the address R7 is mapped. Its second argument is the vm_area_struct, and its third points to a
// copy of R1.
func (c *compiler) findVMA(callback routine) {
	const word = -16 // on the stack
	c.emit(
		asm.StoreMem(asm.RFP, word, asm.R1, asm.DWord), asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(asm.R1, asm.R0), asm.Mov.Reg(asm.R2, asm.R7),
		address(asm.R3, callback.name), asm.Mov.Reg(asm.R4, asm.RFP), asm.Add.Imm(asm.R4, word), asm.Mov.Imm(asm.R5, 0), asm.FnFindVma.Call(),
	)
	c.callbacks = append(c.callbacks, callback)
}

// describeMapping writes the words of the vm_area_struct in R7 at an offset from scratch, unless it is anonymous.
func (c *compiler) describeMapping(f Files, pageSize int32, to int16, anonymous label) {
	const area, inode = asm.R7, asm.R8
	field := func(r, of asm.Register, at int32) asm.Instruction { return asm.LoadMem(r, of, int16(at), asm.DWord) }
	c.emit(field(inode, area, f.File))
	c.ifImm(asm.JEq, inode, 0, anonymous)
	c.emit(field(inode, inode, f.Inode))
	c.ifImm(asm.JEq, inode, 0, anonymous)
	c.emit(field(asm.R1, area, f.Start), put(to+mappingStart, asm.R1), field(asm.R2, area, f.End), asm.Sub.Reg(asm.R2, asm.R1), put(to+mappingLength, asm.R2))
	c.emit(field(asm.R1, area, f.PageOffset), asm.Mul.Imm(asm.R1, pageSize), put(to+mappingOffset, asm.R1))
	// The verifier allows no arithmetic on a pointer until it has been through memory.
	c.emit(field(asm.R1, inode, f.Superblock), put(to+mappingFile, asm.R1), get(asm.R1, to+mappingFile), asm.Mov.Imm(asm.R0, 0))
	c.mix()
	for _, at := range []int32{f.Number, f.Size, f.ChangedSeconds} {
		c.emit(field(asm.R1, inode, at))
		c.mix()
	}
	// From Linux 6.13 the top bit is I_CTIME_QUERIED.
	c.emit(asm.LoadMem(asm.R1, inode, int16(f.ChangedNanoseconds), asm.Word), asm.And.Imm(asm.R1, 1<<30-1))
	c.mix()
	c.emit(put(to+mappingFile, asm.R0))
}

// FingerprintResult is what the program of Fingerprint writes. Length stays as it was if there is no file, or if another thread
// was changing the mappings.
type FingerprintResult struct{ Start, Length, Offset, Fingerprint uint64 }

// Fingerprint returns a program for a test run, whose argument is an address of its caller. Result is an array of one
// FingerprintResult.
func Fingerprint(f Files, result *ebpf.Map) asm.Instructions {
	c := &compiler{}
	c.emit(asm.LoadMem(asm.R7, asm.R1, 0, asm.DWord), asm.Mov.Imm(asm.R1, 0))
	c.findVMA(routine{"take_file", func() {
		leave := c.label()
		c.emit(asm.Mov.Reg(asm.R7, asm.R2), asm.LoadMapValue(scratch, result.FD(), 0))
		c.describeMapping(f, 1, 0, leave)
		c.mark(leave)
		c.ret(0)
	}})
	c.ret(0)
	return c.link()
}

// findValue leaves in R0 the value of a key that lies among the words of unwinding, or goes to absent.
func (c *compiler) findValue(m *ebpf.Map, key int16, absent label) {
	c.emit(asm.LoadMapPtr(asm.R1, m.FD()))
	c.point(asm.R2, c.unwinding+key)
	c.emit(asm.FnMapLookupElem.Call())
	c.ifImm(asm.JEq, asm.R0, 0, absent)
}

// searchTable is a routine that takes the index of the scratch buffer. It sets unwindRule for unwindFile and unwindOffset, and
// then returns 0.
func (c *compiler) searchTable() {
	const half, middle, rounds = asm.R7, asm.R8, asm.R9
	halve, above, absent, failed := c.label(), c.label(), c.label(), c.label()
	c.findScratch(asm.R1, failed)
	c.findValue(c.env.Unwinding.Tables, unwindFile, absent)
	c.emit(asm.LoadMem(asm.R1, asm.R0, int16(unsafe.Offsetof(Table{}.First)), asm.Word), c.putUnwinding(unwindLow, asm.R1))
	c.emit(asm.LoadMem(asm.R1, asm.R0, int16(unsafe.Offsetof(Table{}.Rows)), asm.Word), c.putUnwinding(unwindLeft, asm.R1))
	c.emit(asm.Mov.Imm(rounds, int32(bits.Len(MaxRows))))

	// The last round has one row left, and reads that.
	c.mark(halve)
	c.emit(c.getUnwinding(half, unwindLeft), asm.RSh.Imm(half, 1), c.getUnwinding(middle, unwindLow), asm.Add.Reg(middle, half))
	c.emit(asm.Mov.Reg(asm.R1, middle), asm.Div.Imm(asm.R1, ChunkRows), c.putUnwinding(unwindKey, asm.R1))
	c.findValue(c.env.Unwinding.Chunks, unwindKey, failed)
	c.emit(asm.Mov.Reg(asm.R1, middle), asm.And.Imm(asm.R1, ChunkRows-1), asm.Mul.Imm(asm.R1, rowSize), asm.Add.Reg(asm.R0, asm.R1))
	c.emit(asm.LoadMem(asm.R1, asm.R0, int16(unsafe.Offsetof(plan.UnwindRow{}.Start)), asm.Word), c.getUnwinding(asm.R2, unwindOffset))
	c.ifReg(asm.JGT, asm.R1, asm.R2, above)
	c.emit(c.putUnwinding(unwindLow, middle))
	for at := int16(0); at < 8; at += 4 {
		c.emit(asm.LoadMem(asm.R1, asm.R0, int16(unsafe.Offsetof(plan.UnwindRow{}.Rule))+at, asm.Word), asm.StoreMem(scratch, c.unwinding+unwindRule+at, asm.R1, asm.Word))
	}
	c.mark(above)
	found := c.label()
	c.ifImm(asm.JEq, half, 0, found)
	c.emit(c.getUnwinding(asm.R1, unwindLeft), asm.Sub.Reg(asm.R1, half), c.putUnwinding(unwindLeft, asm.R1), asm.Sub.Imm(rounds, 1))
	c.ifImm(asm.JNE, rounds, 0, halve)
	c.jump(failed)
	c.mark(found)
	c.ret(0)

	c.mark(absent)
	c.askForTable(failed)
	c.mark(failed)
	c.ret(1)
}

// askForTable sends a TableRequest for unwindFile, unless that was done before. It may end at done.
func (c *compiler) askForTable(done label) {
	asked, first, request := c.env.Unwinding.Asked, c.label(), unwindAsk+int16(HeaderSize)
	arguments := func() {
		c.emit(asm.LoadMapPtr(asm.R1, asked.FD()))
		c.point(asm.R2, c.unwinding+unwindFile)
	}
	c.findValue(asked, unwindFile, first)
	c.jump(done)
	c.mark(first)
	arguments()
	c.emit(asm.Mov.Reg(asm.R3, asm.R2), asm.Mov.Imm(asm.R4, int32(ebpf.UpdateNoExist)), asm.FnMapUpdateElem.Call())
	c.ifImm(asm.JNE, asm.R0, 0, done)
	c.emit(asm.FnKtimeGetNs.Call(), c.putUnwinding(unwindAsk+headerTime, asm.R0))
	c.emit(c.getUnwinding(asm.R1, unwindFile), c.putUnwinding(request+int16(unsafe.Offsetof(TableRequest{}.Fingerprint)), asm.R1))
	c.emit(c.getUnwinding(asm.R1, unwindPC), c.putUnwinding(request+int16(unsafe.Offsetof(TableRequest{}.At)), asm.R1))
	c.emit(asm.Mov.Imm(asm.R8, int32(unwindMapped-unwindAsk)))
	c.sendNotice(AsksForTable, c.unwinding+unwindAsk, unix.BPF_RB_FORCE_WAKEUP)
	c.ifImm(asm.JEq, asm.R0, 0, done)
	arguments()
	c.emit(asm.FnMapDeleteElem.Call())
}

// sendNotice sends R8 bytes of the scratch buffer, which start with a Header that is for no point. It leaves 0 in R0 if the ring
// had room, and overwrites R7.
func (c *compiler) sendNotice(kind uint32, at int16, flags int32) {
	c.emit(asm.LoadMem(asm.R1, scratch, c.header+headerPID, asm.Word), asm.StoreMem(scratch, at+headerPID, asm.R1, asm.Word))
	c.emit(asm.StoreImm(scratch, at+headerPoint, int64(int32(kind)), asm.Word), asm.Mov.Imm(asm.R4, flags))
	c.sending(func() {
		c.emit(asm.LoadMapPtr(asm.R1, c.env.Ring.FD()), asm.Mov.Reg(asm.R3, asm.R8))
		c.point(asm.R2, at)
		c.emit(asm.FnRingbufOutput.Call())
	})
}
