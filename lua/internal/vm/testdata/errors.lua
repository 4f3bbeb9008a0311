-- Errors carry their place and name their culprit.
local up
local e = {inner = {}}
local function try(f, ...) print(pcall(f, ...)) end
try(function() return e.size + 1 end)
try(function() return 1 - e.inner.size end)
try(function() return -up end)
try(function(x) return x * 2 end, {})
try(function(x) return x .. "s" end)
try(function() return "a" .. e.name .. "b" end)
try(function() return e.req.len end)
try(function() e.req.len = 1 end)
try(function() return #e.list end)
try(function() return missing() end) -- luacheck: ignore 113
try(function() e:method() end)
try(function() e.inner.f(1) end)
try(function(k) return e[k].x end, "k")
try(function() return (e.a or e.b) + 1 end)
try(function() return 1 < "2" end)
try(function() return {} < {} end)
try(function() return ("x"):rep({}) end)
try(function() return ipairs() end)
try(function() return setmetatable(1, {}) end)
try(function() error("plain 100%d") end)
try(function() error("bare", 0) end)
try(function() error(12) end)
try(function() error() end)
local function blame() error("caller", 2) end
try(function()
  blame()
end)
try(function() assert(false, "50%s") end)
try(function() assert(nil) end)
try(assert, 1, 2, 3)
try(nil)
print(select(2, pcall(error, e)) == e)
print(xpcall(function() error("x") end, function(m) return "handled " .. m end))
print(xpcall(function() return 1, 2 end, print))
local function deep() return 1 + deep() end
try(deep)
print(xpcall(deep, function(m) return "handled " .. m end))
print(loadstring("local at = debug.getinfo(1, 'Sl') return at.short_src, at.currentline", "=logger")())
local function count(n) if n == 0 then return 0 end return 1 + count(n - 1) end
local function spin(n, ...) if n == 0 then return ... end return spin(n - 1, ...) end
print(count(15000), spin(100000, "tail", "calls"))
print(loadstring("error('inside')", "=name") ~= nil, pcall(loadstring("\nerror('inside')")))
up = 1
