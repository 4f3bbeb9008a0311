-- Values, states and errors pass between coroutines.
local co
co = coroutine.create(function(...)
  print(coroutine.status(co), coroutine.running() == co, ...)
  local a, b, c = coroutine.yield(1, 2)
  print(a, b, c)
  print(coroutine.resume(co))
  coroutine.wrap(function() print(coroutine.status(co), coroutine.resume(co)) end)()
  return coroutine.yield()
end)
for i = 1, 4 do print(coroutine.status(co), coroutine.resume(co, i)) end
print(coroutine.running())
local shared = 0
local failing = coroutine.wrap(function() shared = shared + 1; error("inside") end)
print(pcall(function() failing() end))
print(pcall(failing))
print(shared, coroutine.resume(coroutine.create(function() return (pcall(coroutine.yield)) end)))
local function walk(n) if n > 0 then walk(n - 1); coroutine.yield(n) end end
for n in coroutine.wrap(function() walk(3) end) do print(n) end
local function nest() return coroutine.wrap(nest)() end
print((pcall(nest)), (pcall(coroutine.yield)))
