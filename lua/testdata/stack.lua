local check = require("check")

local events, counts = {}, {}
probe("leaf", {"$stack", "n"}, function(e)
  events[#events + 1] = e
  counts[e.stack] = (counts[e.stack] or 0) + 1
end)
run()
run() -- at other addresses

local e, cut = events[1], events[4]
check.equal(counts[e.stack], 6)
check.equal(counts[cut.stack], 2)
check.equal(e.stack[2].func, "left")
check.equal(e.stack[2].file, e.file)
check.equal(e.stack[2].line, 2)
check.equal(e.stack[1].address >= resolve("leaf", {})[1].address, true)
check.equal(cut.stack[3] == cut.stack[4], true) -- equal frames are stored once
check.equal(why(e.stack, 2), nil)
check.equal(why(e, "stack"), nil)
check.equal(why(cut, "stack"), "truncated")

local function has(text, part)
  if not text:find(part, 1, true) then
    error(("%q lacks %q"):format(text, part), 2)
  end
end

local lines = ("leaf at F:1\nleft at F:2\nmain at F:4\n"):gsub("F", e.file)
check.equal(tostring(e.stack):sub(1, #lines), lines)
has(tostring(e), " leaf n=1 stack=\n    " .. lines:gsub("\n", "\n    "))
has(tostring(cut.stack), ":3\n... (truncated: the rest lies outside the copy of the stack)")
has(json(e.stack), ('},{"func":"left","file":"%s","line":2,"address":"0x'):format(e.file))
has(json(e), '"values":{"stack":' .. json(e.stack))
has(json(cut), '"why":{"stack":{"code":"truncated"')
print("ok")
