-- A table agrees with a plain model through random insertions, deletions and traversals.
local seed = 1
local function random(n) seed = seed * 16807 % 2147483647; return seed % n + 1 end
local t = {}
for round = 1, 60 do
  for _ = 1, 500 do
    local key = round % 3 == 0 and random(round * 8) or round * 500 + random(900)
    t[random(4) == 1 and "k" .. key or key] = random(5) > 1 and key or nil
  end
  local count, sum, key, value = 0, 0, next(t)
  while key do
    count, sum = count + 1, sum + value
    if value % 7 ~= round % 7 then t[key] = nil end
    key, value = next(t, key)
  end
  for _, v in pairs(t) do sum = sum + v end
  print(count, sum, t[#t + 1], #t == 0 or t[#t] ~= nil)
end
