-- How do these functions call each other?
--
--   $ probescript calltree 'parse_*' -- ./shop
--     17976 -> parse_order
--     17976   -> parse_item
--     17976   <- parse_item = 0
--     17976 <- parse_order = 0
--     ...

local usage = [[
usage: probescript calltree SPEC [-p PID | -- COMMAND...]

Prints each call of SPEC and its return, after the id of its thread or goroutine,
and indented below the calls that it was made from. A call that is inlined, or
that an exception or a longjmp leaves, has no return.
]]
check_args(usage, #arg == 1)

local spec = arg[1]:gsub("%%return$", "")
local goid = pcall(resolve, spec, { "$goid" }) and "$goid" or nil
local threads = {} -- each thread's calls that have not been seen to end, outermost first

-- Not every call is seen to end, so the stack of a new one says whether an earlier one is still going on.
local function encloses(outer, call)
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

local function show(e, depth, text)
  printf("%7d %s%s\n", e.goid or e.tid, ("  "):rep(depth), text)
end

local function leave(e, calls)
  local call = table.remove(calls)
  if call.ending then
    show(e, #calls, call.ending)
  end
end

probe(spec, { "$stack", "%sp", goid }, function(e)
  local thread, stack = e.pid .. " " .. (e.goid or e.tid), e.stack
  local call = { func = e.func, sp = e.sp, stack = stack, cut = why(e, "stack") }
  call.inlined = stack[2] and stack[2].address == stack[1].address
  local calls = threads[thread] or {}
  while #calls > 0 and not encloses(calls[#calls], call) do
    leave(e, calls)
  end
  show(e, #calls, "-> " .. escape(e.func or spec) .. (call.inlined and " (inlined)" or ""))
  calls[#calls + 1], threads[thread] = call, calls
end):report()

local returns, sites = pcall(resolve, spec .. "%return", { "%sp", goid })
if not returns then
  io.stderr:write(escape(tostring(sites)), "\n")
  return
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

on_event(attach(sites), function(e)
  local thread = e.pid .. " " .. (e.goid or e.tid)
  local calls = threads[thread] or {}
  for depth = #calls, 1, -1 do
    local call = calls[depth]
    if call.sp == e.sp and call.func == e.func and not call.inlined and not call.ending then
      local result = texts(e).retval
      call.ending = "<- " .. escape(e.func or spec) .. (result and " = " .. result or "")
      unwind(e, calls)
      threads[thread] = calls[1] and calls
      return
    end
  end
end):report()
