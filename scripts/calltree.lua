-- How do these functions call each other?
--
--   $ probescript calltree 'parse_*' -- ./shop
--     17976 -> parse_order
--     17976   -> parse_item
--     17976   <- parse_item = 0
--     17976 <- parse_order = 0
--     ...

local usage = [[
usage: probescript calltree SPEC... [--time] [--slower DURATION] [--depth N]
                            [-p PID | -- COMMAND...]

Prints each call of a SPEC and its return, after the id of its thread or
goroutine, and indented below the calls that it was made from. A call that is
inlined, or that an exception or a longjmp leaves, has no return.

  --time             add the duration of each call to its return
  --slower DURATION  only the trees whose outermost call takes longer, as in 40ms
  --depth N          only the first N levels of each tree
]]

local specs, timed, limit, levels = {}, false, nil, math.huge
do
  local units = { ns = 1, us = 1e3, ms = 1e6, s = 1e9, m = 60e9, h = 3600e9 }
  local words, valid = {}, true
  while arg[1] do
    local word = table.remove(arg, 1)
    local flag, value = word:match("^(%-%-%l+)=(.*)$")
    words[#words + 1] = flag or word
    words[#words + 1] = value
  end
  while words[1] do
    local word = table.remove(words, 1)
    if word == "--time" then
      timed = true
    elseif word == "--slower" then
      local number, unit = (table.remove(words, 1) or ""):match("^(%d*%.?%d+)(%l+)$")
      limit = units[unit] and math.floor(number * units[unit])
      valid = valid and limit
    elseif word == "--depth" then
      levels = tonumber((table.remove(words, 1) or ""):match("^[1-9]%d*$") or "")
      valid = valid and levels
    else
      table.insert(arg, word)
      specs[#specs + 1] = word:gsub("%%return$", "")
    end
  end
  check_args(usage, valid and #specs > 0)
end

-- Returns the sites of a list that no earlier list had, or nil if there are none. Two specs may name the same function.
-- Unless by_target is set, they may also name one file by two paths.
local function fresh(sites, seen, by_target)
  local names, kept = {}, {}
  for i, site in ipairs(sites) do
    names[i] = ("%s %s %s"):format(by_target and site.target or "", tostring(site.address), site.func or "")
    kept[#kept + 1] = not seen[names[i]] and site or nil
  end
  for _, name in ipairs(names) do
    seen[name] = true
  end
  return kept[1] and kept
end

-- If every call is seen to return or to be unwound, the order of the events says how they nest.
-- Otherwise that takes their stacks.
local ordered, goids, returns, targets = true, {}, {}, {}
for i, spec in ipairs(specs) do
  local in_go, entries = pcall(resolve, spec, { "$goid" })
  entries, goids[i] = in_go and entries or resolve(spec, {}), in_go and "$goid" or nil
  local found, sites = pcall(resolve, spec .. "%return", { "%sp", goids[i] })
  if not found then
    io.stderr:write(escape(tostring(sites)), "\n")
  end
  returns[i], ordered = found and sites, ordered and found and #sites == #entries
  for _, site in ipairs(entries) do
    ordered = ordered and not site.inlined and (not in_go or site.vars[1].readable)
    targets[site.target] = targets[site.target] or {}
    targets[site.target][in_go] = true
  end
  for _, site in ipairs(returns[i] or {}) do
    ordered = ordered and not site.bound
  end
end

-- Each thread has its calls that have not been seen to end, outermost first. They are kept by process, beside those
-- of the fibers that are not running.
local processes = {}

local function process_of(e)
  local process = processes[e.pid]
  if not process then
    process = { threads = {}, parked = {}, jumps = {} }
    processes[e.pid] = process
  end
  return process
end

local function calls_of(e)
  local process, goid = processes[e.pid], e.goid
  return process and process.threads[goid and -goid or e.tid]
end

local function keep(e, calls)
  local goid = e.goid
  process_of(e).threads[goid and -goid or e.tid] = calls
end

-- With --slower, the lines of a tree are held until its root is known to have lasted long enough.
local function judge(calls, lasted)
  if calls.held and lasted > limit then
    for _, line in ipairs(calls.held) do
      printf("%s", line)
    end
    calls.held = nil
  end
end

local function show(e, calls, text)
  local format, id, indent = "%7d %s%s\n", e.goid or e.tid, ("  "):rep(#calls)
  if #calls < levels and calls.held then
    calls.held[#calls.held + 1] = format:format(id, indent, text)
  elseif #calls < levels then
    printf(format, id, indent, text)
  end
end

local function leave(e, calls)
  local call = table.remove(calls)
  if call.ending then
    show(e, calls, call.ending)
  end
  if #calls == 0 then
    keep(e, nil)
  end
end

local probes, least_stack = {}, 2048

-- Reports whether an event may be missing, so that their order is not enough.
local function has_gaps()
  for _, p in ipairs(probes) do
    if why(p) then
      return true
    end
  end
end

-- Reports whether an earlier call is still going on around a new one.
local function encloses(outer, call)
  if ordered then -- a call that is well above an unfinished one is in a signal handler, on another stack
    return outer.level > call.level or outer.level == call.level and outer.func ~= call.func
      or not call.in_go and call.level - outer.level > least_stack and not has_gaps()
  end
  if outer.cut or call.cut then
    return outer.sp > call.sp or outer.sp == call.sp and call.inlined and not outer.inlined
  end
  local extra = #call.stack - #outer.stack
  if extra < 0 then
    return false
  end
  local caller, now = outer.stack[2] or {}, call.stack[extra + 2] or {}
  if outer.inlined then
    return extra > 0 and call.stack[extra + 1].func == outer.func
      and now.func == caller.func and now.line == caller.line
  end
  -- A tail call takes the place of the outer frame, and keeps its return address.
  return now.address == caller.address and (extra > 0 or call.func ~= outer.func)
end

local function entered(e, spec)
  local call = { func = e.func, sp = e.sp, in_go = e.goid }
  if ordered then -- in Go, $frame grows with the depth, and stays the same when the stack moves
    call.level = e.goid and -e.frame or call.sp
  else
    local stack = e.stack
    call.stack, call.cut = stack, why(e, "stack")
    call.inlined = stack[2] and stack[2].address == stack[1].address
  end
  local calls = calls_of(e)
  while calls and #calls > 0 and not encloses(calls[#calls], call) do
    leave(e, calls)
  end
  if not calls or #calls == 0 then
    calls = { began = e.time, held = limit and {} }
    keep(e, calls)
  end
  judge(calls, e.time - calls.began)
  show(e, calls, "-> " .. escape(e.func or spec) .. (call.inlined and " (inlined)" or ""))
  calls[#calls + 1] = call
end

-- A chain of tail calls shares a stack pointer, and returns at once but in any order. So a call that has returned
-- waits for those of its chain that are further in. Its other inner calls were unwound, or have no return.
local function unwind(e, calls)
  local outermost = #calls + 1
  for depth = #calls, 1, -1 do
    local call = calls[depth]
    if call.ending then
      outermost = depth
    elseif not call.inlined and (call.sp == e.sp or calls[outermost]) then
      break
    end
  end
  for _ = outermost, #calls do
    leave(e, calls)
  end
end

local function readable(ns)
  for _, unit in ipairs({ "ns", "us", "ms" }) do
    if ns < 999.5 then
      return ("%.3g %s"):format(ns, unit)
    end
    ns = ns / 1000
  end
  return (ns < 999.5 and "%.3g s" or "%.0f s"):format(ns)
end

local function ending(e, spec)
  local result = texts(e).retval
  local text = "<- " .. escape(e.func or spec) .. (result and " = " .. result or "")
  return timed and e.duration and text .. " (" .. readable(e.duration) .. ")" or text
end

local function returned(e, spec)
  local calls = calls_of(e)
  for depth = calls and #calls or 0, 1, -1 do
    local call = calls[depth]
    if call.sp == e.sp and call.func == e.func and not call.inlined and not call.ending then
      call.ending = ending(e, spec)
      judge(calls, depth == 1 and e.duration or e.time - calls.began)
      unwind(e, calls)
      return
    end
  end
end

-- The calls of a fiber are parked under the stack pointer at which it left, and it is resumed a little above that.
-- Only a function that has been seen to go down the stack switches fibers. The others unwind.
local reach, switchers = 512, {}

local function resume(parked, to)
  for key = math.floor(to / reach) - 1, math.floor(to / reach) do
    local calls = parked[key]
    if calls and switchers[calls.by] and calls.left <= to then
      parked[key] = nil
      return calls
    end
  end
end

local function switched(e)
  local calls, parked, down = calls_of(e), process_of(e).parked, e.to < e.sp
  switchers[e.func] = switchers[e.func] or down
  local resumed, key = resume(parked, e.to), math.floor(e.sp / reach)
  parked[key - 1], parked[key], parked[key + 1] = nil, nil, nil
  if calls then
    judge(calls, e.time - calls.began)
  end
  if calls and calls[1].sp < e.sp then -- a signal handler is leaving its own stack
    while #calls > 0 and calls[#calls].sp >= e.sp do
      leave(e, calls)
    end
  elseif calls and (resumed or down or calls[1].sp <= e.to) then
    calls.by, calls.left, parked[key] = e.func, e.sp, calls
    keep(e, nil)
  end
  if resumed then
    keep(e, resumed)
  end
end

-- Reports whether another probe has just shown the same jump, as happens in a file that was loaded later.
local function is_echo(e)
  local jumps = process_of(e).jumps
  local last = jumps[e.tid]
  if last and last.probe ~= e.probe and last.sp == e.sp and last.to == e.to then
    return true
  end
  jumps[e.tid] = { probe = e.probe, sp = e.sp, to = e.to }
end

-- The stack has been cut back, or switched.
local function landed(e)
  if e.to and not is_echo(e) then
    switched(e)
  end
  local calls, level = calls_of(e), e.to or e.goid and -e.frame
  if calls and level then
    judge(calls, e.time - calls.began)
    while #calls > 0 and calls[#calls].level <= level do
      leave(e, calls)
    end
  end
end

local seen_entries, seen_returns = {}, {}
for i, spec in ipairs(specs) do
  local exprs = ordered and { "%sp", goids[i], goids[i] and "$frame" } or { "$stack", "%sp", goids[i] }
  local sites = fresh(resolve(spec, exprs), seen_entries, true)
  if sites then
    probes[#probes + 1] = on_event(attach(sites), function(e) entered(e, spec) end):report()
  end
  sites = returns[i] and fresh(returns[i], seen_returns, true)
  if sites then
    probes[#probes + 1] = on_event(attach(sites), function(e) returned(e, spec) end):report()
  end
end

local watched = {}
local function watch(spec, exprs, handler)
  local found, sites = pcall(resolve, spec, exprs, { under = false, sample = 1 })
  sites = found and fresh(sites, watched)
  if sites then
    probes[#probes + 1] = on_event(attach(sites), handler):report()
  end
end

-- An exec or an exit ends every call of its process.
local function ended(e) processes[e.pid] = nil end

for target, languages in pairs(ordered and targets or {}) do
  local file = target:gsub("[\\:;]", "\\%0")
  if languages[true] then
    watch(file .. ":%unwind", { "%sp", "$goid", "$frame" }, landed)
    watch(file .. ":runtime.main", {}, ended)
  end
  if languages[false] then
    for _, spec in ipairs({ "%unwind", file .. ":%unwind", "libc:%unwind", "libgcc_s:%unwind" }) do
      watch(spec, { "%sp" }, landed)
    end
    for _, spec in ipairs({ file .. ":_start+0", file .. ":_exit+0", "libc:__libc_start_main+0", "libc:_exit+0" }) do
      watch(spec, {}, ended)
    end
  end
end
