-- Closures share their locals across caught errors, and get their own on each turn of a loop.
local n = 0
local function bump() n = n + 1 end
print(pcall(error, "boom"))
bump()
n = n + 10
print(n, (pcall(function() return nil + 1 end)))
bump()
print(n, xpcall(function() error({}) end, type))
bump()
print(n)
local kept = {}
pcall(function() local inner = "kept"; kept[1] = function() return inner end; error("x") end)
while true do
  if n > 0 then local y = "broken"; kept[2] = function() return y end; break end
end
for i = 1, 2 do kept[#kept + 1] = function() return i end end
for _, v in ipairs{"a", "b"} do kept[#kept + 1] = function() return v end end
repeat local z = #kept; kept[z + 1] = function() return z end until z >= 7
for _, f in ipairs(kept) do print(f()) end
