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

local heaps = {} -- by process: the sizes and the stacks of its live blocks, each by address
local moving = {} -- by thread: the block that it has passed to realloc
local leaks = {} -- by stack: what ended processes left
local calls, unread = 0, 0

-- The handlers pass on an event's fields and never the event, so its copy of the stack needs no memory of its own.
-- Where one of the functions works through another, the outer returns last, and its block replaces the inner's.
local function allocated(pid, address, size, stack)
  calls = calls + 1
  if address and address ~= 0 then
    local heap = heaps[pid]
    if not heap then
      heap = { sizes = {}, stacks = {} }
      heaps[pid] = heap
    end
    heap.sizes[address], heap.stacks[address] = size, stack
  end
end

local function take(pid, address)
  local heap = heaps[pid]
  local size = heap and heap.sizes[address]
  if size then
    local stack = heap.stacks[address]
    heap.sizes[address], heap.stacks[address] = nil, nil
    return size, stack
  end
end

local function ended(pid)
  local heap = heaps[pid]
  for address, stack in pairs(heap and heap.stacks or {}) do
    local leak = leaks[stack] or { stack = stack, bytes = 0, blocks = 0 }
    leaks[stack], leak.bytes, leak.blocks = leak, leak.bytes + heap.sizes[address], leak.blocks + 1
  end
  heaps[pid] = nil
end

-- Nothing is thrown through these functions, so the kernel's return probe is safe. It is cheaper, too.
-- A cast to a pointer reads a word of either width, and needs no debug information.
local placed = {}
local function returns(name, exprs, handler)
  local result = name == "posix_memalign" and "$retval:s32" or "retval=(void *)$retval"
  local sites = resolve("libc:" .. name .. "%return", { result, "$stack", unpack(exprs) }, { uretprobe = true })
  if not placed[sites[1].address] then -- aligned_alloc may be an alias of memalign
    placed[sites[1].address] = on_event(attach(sites), handler)
  end
end

local function sized(e) allocated(e.pid, e.retval, e.size, e.stack) end

returns("malloc", { "size=(void *)$arg1" }, sized)
returns("valloc", { "size=(void *)$arg1" }, sized)
returns("pvalloc", { "size=(void *)$arg1" }, sized)
returns("memalign", { "size=(void *)$arg2" }, sized)
returns("aligned_alloc", { "size=(void *)$arg2" }, sized)
returns("calloc", { "items=(void *)$arg1", "size=(void *)$arg2" }, function(e)
  allocated(e.pid, e.retval, e.items * e.size, e.stack)
end)
returns("posix_memalign", { "address=$exit(*(void **)$arg1)", "size=(void *)$arg3" }, function(e)
  unread = unread + (e.retval == 0 and not e.address and 1 or 0)
  allocated(e.pid, e.retval == 0 and e.address, e.size, e.stack)
end)

-- --under and --sample choose among the allocations. A block may be freed anywhere.
local always = { under = false, sample = 1 }

-- Another thread may be given the old address before realloc returns. reallocarray ends in realloc.
probe("libc:realloc", { "address=(void *)$arg1" }, function(e) moving[e.tid] = { take(e.pid, e.address) } end, always)
returns("realloc", { "address=(void *)$arg1", "size=(void *)$arg2" }, function(e)
  local block = moving[e.tid]
  moving[e.tid] = nil
  if block and block[1] and e.retval == 0 and e.size ~= 0 then
    allocated(e.pid, e.address, block[1], block[2]) -- it failed, so the old block stays
  end
  allocated(e.pid, e.retval, e.size, e.stack)
end)

probe("libc:free", { "address=(void *)$arg1" }, function(e) take(e.pid, e.address) end, always)

probe("libc:_exit", {}, function(e) ended(e.pid) end, always)

-- An exec discards the heap. From glibc 2.32 a function marks the new program before any constructor runs.
local function begun(e)
  if e.first ~= 0 then
    heaps[e.pid] = nil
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
    or frame.func == "_GLOBAL__sub_I_eh_alloc.cc" then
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
  for pid in pairs(heaps) do
    ended(pid)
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
  elseif unread > 0 then
    printf("unsure: %d results of posix_memalign could not be read; use --backend bpf\n", unread)
  elseif calls == 0 then
    print("unsure: the C library's malloc was never called; a static program or another allocator is not seen")
  end
end)
