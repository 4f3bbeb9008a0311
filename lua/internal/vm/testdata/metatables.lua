-- Metamethods and environments.
local meta = {}
local function new(n) return setmetatable({n = n}, meta) end
local function value(x) return type(x) == "table" and x.n or x end
for _, event in ipairs{"add", "sub", "mul", "div", "mod", "pow", "concat"} do
  meta["__" .. event] = function(a, b) return event .. "(" .. value(a) .. "," .. value(b) .. ")" end
end
function meta.__unm(a) return -a.n end
function meta.__eq(a, b) return a.n == b.n end
function meta.__lt(a, b) return a.n < b.n end
function meta.__call(self, ...) return self.n, ... end
function meta.__tostring(a) return "<" .. a.n .. ">" end
function meta.__index(_, key) return key .. "?" end
function meta.__newindex(t, key, v) rawset(t, key, v * 2) end
function meta.__len() return 99 end
local a, b = new(1), new(2)
print(a + 1, 1 - a, a * b, "2" / a, a % 2, a ^ 2, -a, "x" .. "y" .. a .. "z" .. 1, #a)
print(a == b, a == new(1), a ~= 1, a < b, a <= b, a >= b, rawequal(a, new(1)), a, a(5, 6))
a.k = 1
a.k = a.k + 1
print(a.k, a.other, a[7], setmetatable({}, {__index = setmetatable({}, {__index = {deep = 1}})}).deep)
print(getmetatable("").__index == string, getmetatable(setmetatable({}, {__metatable = "locked"})))
local function scoped() return answer end -- luacheck: ignore 113
print(setfenv(scoped, {answer = 42})(), getfenv(scoped).answer, getfenv(1) == _G)
local function varargs(first, ...) local t = {...}; return first, select("#", ...), #t, (...) end
print(varargs())
print(varargs(1, 2, 3))
