-- Which memory was allocated and never freed, and by whom?
--
--   $ probescript leaks -- ./shop
--   96 bytes in 3 blocks:
--       malloc at malloc/malloc.c:3280
--       label at /src/shop.c:38
--       main at /src/shop.c:47
--       ...
--   not freed: 96 bytes in 3 blocks

local usage = [[
usage: probescript leaks [--all] [-p PID | -- COMMAND...]

Follows the C library's malloc and its relatives. At the end it prints the blocks
that were not freed, by stack, largest first. --all includes what the C library
allocates on its own account, such as the buffer of stdout.
]]

local all = #arg == 1 and arg[1] == "--all" and table.remove(arg, 1)
check_args(usage, #arg == 0)

-- Under bpf all the handlers run in the kernel, which keeps these tables until the end.
local sizes, stacks = {}, {} -- by process, and then by address: its live blocks
local ended_sizes, ended_stacks = {}, {} -- the same for each process that has ended, in turn
local moving_size, moving_stack = {}, {} -- by thread: the block that it has passed to realloc
local delegating = {} -- by thread: it is in a function that may leave its work to malloc
local counts, BLOCKS, ENDED, SUMMED, UNREAD = {}, 1, 2, 3, 4
local leaks = {} -- by stack: what the processes that have been summed left

local function count(what, change)
  local n = (counts[what] or 0) + change
  counts[what] = n
  return n
end

local function allocated(pid, address, size, stack)
  if not (address and size) or address == 0 then
    return
  end
  if not sizes[pid] then
    sizes[pid], stacks[pid] = {}, {}
  end
  if not sizes[pid][address] then
    count(BLOCKS, 1)
  end
  sizes[pid][address], stacks[pid][address] = size, stack
end

local function take(pid, address)
  local size = address and sizes[pid] and sizes[pid][address]
  if size then
    local stack = stacks[pid][address]
    sizes[pid][address], stacks[pid][address] = nil, nil
    count(BLOCKS, -1)
    return size, stack
  end
end

local function sum_up(heap_sizes, heap_stacks)
  for address, stack in pairs(heap_stacks) do
    local leak = leaks[stack] or { stack = stack, bytes = 0, blocks = 0 }
    leaks[stack], leak.bytes, leak.blocks = leak, leak.bytes + heap_sizes[address], leak.blocks + 1
  end
end

local function sum_up_ended()
  for n = (counts[SUMMED] or 0) + 1, counts[ENDED] or 0 do
    sum_up(ended_sizes[n], ended_stacks[n])
    ended_sizes[n], ended_stacks[n], counts[SUMMED] = nil, nil, n
  end
end

-- Nothing is thrown through these functions, so they ask for the kernel's return probe, which is cheaper. It hides
-- the caller from a function that one of them calls, so the block is left to the outer.
-- A cast to a pointer reads a word of either width, and needs no debug information.
local placed = {}
local function follow(name, exprs, returned)
  local result = name == "posix_memalign" and "$retval:s32" or "retval=(void *)$retval"
  local sites = resolve("libc:" .. name .. "%return", { result, unpack(exprs) }, { uretprobe = true })
  if placed[sites[1].address] then -- aligned_alloc may be an alias of memalign
    return
  end
  placed[sites[1].address] = true
  local calling = {} -- by thread: the stack of its call
  local delegates = name ~= "malloc"
  on_event(attach(sites), function(e)
    local stack = calling[e.tid]
    if stack then
      calling[e.tid] = nil
      returned(e, stack)
    end
    if delegates then
      delegating[e.tid] = nil
    end
  end)
  probe("libc:" .. name, { "$stack" }, function(e)
    if delegates then
      calling[e.tid], delegating[e.tid] = e.stack, true
    elseif delegating[e.tid] then
      delegating[e.tid] = nil
    else
      calling[e.tid] = e.stack
    end
  end)
end

local function sized(e, stack) allocated(e.pid, e.retval, e.size, stack) end

follow("malloc", { "size=(void *)$arg1" }, sized)
follow("valloc", { "size=(void *)$arg1" }, sized)
follow("pvalloc", { "size=(void *)$arg1" }, sized)
follow("memalign", { "size=(void *)$arg2" }, sized)
follow("aligned_alloc", { "size=(void *)$arg2" }, sized)
follow("calloc", { "items=(void *)$arg1", "size=(void *)$arg2" }, function(e, stack)
  if e.retval ~= 0 then -- or else the product may be huge
    allocated(e.pid, e.retval, e.items * e.size, stack)
  end
end)
follow("posix_memalign", { "address=$exit(*(void **)$arg1)", "size=(void *)$arg3" }, function(e, stack)
  if e.retval == 0 and not e.address then
    count(UNREAD, 1)
  elseif e.retval == 0 then
    allocated(e.pid, e.address, e.size, stack)
  end
end)

-- --under and --sample choose among the allocations. A block may be freed anywhere.
local always = { under = false, sample = 1 }

-- A block is forgotten as its call begins, since another thread may be given the address before that returns.
-- reallocarray ends in realloc.
probe("libc:free", { "address=(void *)$arg1" }, function(e) take(e.pid, e.address) end, always)
probe("libc:realloc", { "address=(void *)$arg1" }, function(e)
  moving_size[e.tid], moving_stack[e.tid] = take(e.pid, e.address)
end, always)
follow("realloc", { "address=(void *)$arg1", "size=(void *)$arg2" }, function(e, stack)
  if e.retval ~= 0 then
    allocated(e.pid, e.retval, e.size, stack)
  elseif e.size ~= 0 and moving_size[e.tid] then -- it failed, so the old block stays
    allocated(e.pid, e.address, moving_size[e.tid], moving_stack[e.tid])
  end
  moving_size[e.tid], moving_stack[e.tid] = nil, nil
end)

-- To sum takes a loop, and so takes the tables out of the kernel. That waits until they are about to fill it.
probe("libc:_exit", {}, function(e)
  if sizes[e.pid] then
    local n = count(ENDED, 1)
    ended_sizes[n], ended_stacks[n], sizes[e.pid], stacks[e.pid] = sizes[e.pid], stacks[e.pid], nil, nil
    if counts[BLOCKS] > 500000 then
      sum_up_ended()
    end
  end
end, always)

-- An exec discards the heap. From glibc 2.32 a function marks the new program before any constructor runs.
local function begun(e)
  if e.first ~= 0 then
    sizes[e.pid], stacks[e.pid] = nil, nil
  end
end
if not pcall(probe, "libc:__libc_early_init", { "first=$arg1:u8" }, begun, always) then
  probe("libc:__libc_start_main", {}, begun, always)
end

-- The functions of the C library whose result the caller must free, by a part of their names.
local allocators = {
  "alloc$", "reallocarray", "memalign", "dup$", "asprintf", "getline", "getdelim", "realpath", "canonicalize", "getcwd",
  "current_dir_name", "fopen", "fdopen", "popen", "fmemopen", "memstream", "tmpfile", "opendir", "alloc_dir", "scandir",
  "regcomp", "getifaddrs", "backtrace_symbols", "tsearch", "scanf",
}

local function within(frame, library)
  return (frame.target or ""):find("/" .. library .. "[.-][^/]*$")
end

-- A block is the program's if it called one of the allocators for it, and it is not a stream's buffer, a character
-- converter, or the reserve for exceptions that the C++ library makes as it starts.
local function is_programs_own(stack)
  local caller = 1
  while stack[caller] and within(stack[caller], "libc") do
    local name = stack[caller].func or ""
    if name:find("doalloc") or name:find("gconv") then
      return false
    end
    caller = caller + 1
  end
  local frame, outer = stack[caller] or {}, stack[caller + 1] or {}
  if within(frame, "ld") or within(frame, "libstdc%+%+") and within(outer, "ld")
    or frame.func == "_GLOBAL__sub_I_eh_alloc.cc" or (frame.file or ""):find("/libsupc%+%+/eh_alloc%.cc$") and
    (frame.func or ""):find("pool$") then
    return false
  end
  local name = (stack[caller - 1] or frame).func or ""
  for _, part in ipairs(allocators) do
    if name:find(part) then
      return true
    end
  end
  return false
end

local function plural(n, noun) return n .. " " .. noun .. (n == 1 and "" or "s") end
local function amount(leak) return plural(leak.bytes, "byte") .. " in " .. plural(leak.blocks, "block") end

local watching = probes()

on_exit(function()
  sum_up_ended()
  for pid in pairs(sizes) do
    sum_up(sizes[pid], stacks[pid])
  end
  local shown, total, own = {}, { bytes = 0, blocks = 0 }, { bytes = 0, blocks = 0 }
  for stack, leak in pairs(leaks) do
    local sum = own
    if all or is_programs_own(stack) then
      shown[#shown + 1], sum = leak, total
    end
    sum.bytes, sum.blocks = sum.bytes + leak.bytes, sum.blocks + leak.blocks
  end
  table.sort(shown, function(a, b) return a.bytes > b.bytes end)

  -- A block whose free was lost looks like a leak.
  local lost, missed = 0, nil
  for _, p in ipairs(watching) do
    local stats = p:stats()
    lost, missed = lost + stats.lost, missed or stats.missed or stats.unhandled > 0 and "some events were not handled"
  end
  local failed = #probes() < #watching
  local qualifier = (lost > 0 or missed or failed) and "perhaps " or ""
  for _, leak in ipairs(shown) do
    printf("%s%s:\n    %s\n", qualifier, amount(leak), (tostring(leak.stack):gsub("\n", "\n    ")))
  end
  printf("%snot freed: %s\n", qualifier, amount(total))
  if own.blocks > 0 then
    printf("left out: %s allocated within the C library; --all shows them\n", amount(own))
  end
  if lost > 0 then
    printf("unsure: %d events were lost, so blocks may be missing or wrongly listed; raise --buffer\n", lost)
  elseif failed then
    print("unsure: a handler was stopped, so blocks may be missing or wrongly listed")
  elseif missed then
    printf("unsure: %s, so blocks may be missing or wrongly listed\n", escape(missed))
  elseif counts[UNREAD] then
    printf("unsure: %d results of posix_memalign could not be read; use --backend bpf\n", counts[UNREAD])
  elseif not counts[BLOCKS] then
    print("unsure: the C library's malloc was never called; a static program or another allocator is not seen")
  end
end)
