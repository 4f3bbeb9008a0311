local check = require("check")
local equal, fails = check.equal, check.fails

local log = ""
local function note(word)
  return function() log = log .. word end
end

-- Timers run in the order in which they are due, and only while the script waits, from wherever it does.
after(0.002, note("b"))
after(0.001, note("a"))
after(1000, note("never"))
equal(log, "")
wait(0.003)
equal(log, "ab")
after(0, note("c"))
assert(pcall(wait, 0))
after(0, note("d"))
coroutine.wrap(function() wait(0) end)()
equal(log, "abcd")

after(0, function()
  fails(function() wait(1) end, "cannot be called from a handler")
  fails(function() run("true") end, "cannot be called from a handler")
  log = ""
end)

local beats = 0
every(0.001, function()
  beats = beats + 1
  if beats == 3 then
    exit()
  end
end)

on_exit(note("first"))
on_exit(function()
  equal(log, "first")
  equal(beats, 3)
  print("ok")
end)
