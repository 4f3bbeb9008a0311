-- A generic for starts from nil, whatever the registers held; numeric ones count as Lua's do.
do local a, b, c, d = 1, 2, 3, 4; print(a, b, c, d) end
local function once(state, control) if not control then return 1, state end end
for k in once do print(k) end
do local a, b, c, d = 1, 2, 3, 4; print(a, b, c, d) end
for k, v, w, x in once, "state" do print(k, v, w, x) end
for k, v in next, {10, 20} do print(k, v) end
for k, v in next, {10, 20, 30}, 1 do print(k, v) end
for _ in pairs{1} do break end -- luacheck: ignore 512
for k, v in setmetatable({}, {__call = function(_, ...) return once(...) end}), "called" do print(k, v) end
for i = 3, 1 do print(i) end -- luacheck: ignore 571
for i = 3, 1, -1 do print(i) end
for i = 0, 1, 0.25 do print(i) end
for i = "1", "2" do print(i) end
for i = 1, math.huge do if i > 2 then break end print(i) end
local t = {1, 2, 3, a = 1, b = 2, [100] = 3, [0] = 4, [-1] = 5, [1.5] = 6}
local sum = 0
for k, v in pairs(t) do t[k], sum = nil, sum + v end
print(sum, next(t))
