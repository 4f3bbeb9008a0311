-- Keys far from a list, and long lists, behave as any others.
local t = {"a", "b", [4000000] = "tid", [60000000] = "far"}
print(#t, t[4000000], rawget(t, 60000000), t[3999999], table.maxn(t), table.concat(t))
local keys = {}
for k in pairs(t) do keys[#keys + 1] = k end
local k = next(t)
while k do keys[#keys + 1], k = k, next(t, k) end
table.sort(keys)
print(unpack(keys))
local backwards = {}
for i = 1000, 1, -1 do backwards[i] = i end
print(#backwards, select("#", unpack(backwards)), backwards[500])
local long, sum = {}, 0
for i = 1, 2000000 do long[#long + 1] = i end
table.insert(long, 1, 0)
print(table.remove(long, 2), table.remove(long), #long, unpack(long, 1999998))
for _, v in ipairs(long) do sum = sum + v end
print(sum)
for i = #long, 11, -1 do long[i] = nil end
print(#long)
local queue, head = {}, 1
for tail = 1, 5000 do
  queue[tail] = tail
  if tail > 3 then queue[head], head = nil, head + 1 end
end
print(head, queue[head - 1], queue[head], queue[5000])
