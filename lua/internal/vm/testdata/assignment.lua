-- Every expression is evaluated before any target changes.
local a, b = 1, 2
a, b = b, a
print(a, b)
for _ = 1, 10 do a, b = b, a + b end
print(a, b)
local t, i = {1, 2, 3}, 1
i, t[i] = i + 1, 20
t[2], t[3] = t[3], t[2]
print(i, t[1], t[2], t[3])
local function two() return "x", "y" end
a, b, t.c = two()
print(a, b, t.c)
a, b = (two()) -- luacheck: ignore 532
print(a, b)
local function last(p, q) local r = 5; q = math.max(q, p); return p, q, r end
print(last(7, 3))
a = t.missing and 1
b = (t.missing or t[1]) and b
print(a, b)
a = {a, b, 3}
print(#a)
do
  local two = function() return two(), "inner" end -- luacheck: ignore 421
  print(two())
end
