-- The table library, and constructors of every length.
-- luacheck: read globals table.getn table.foreach table.foreachi
local items = {}
for i = 1, 30000 do items[i] = i end
print(#table.concat(items, ", "), table.concat(items, "-", 29999), table.concat({1.5, "x", 1e100}, " "))
for _, n in ipairs{0, 1, 49, 50, 51, 100, 25550, 25551, 30000} do
  for _, tail in ipairs{"", "k = 1", "...", "k = 1, ...", "[2] = 'keyed', 'last'"} do
    local t = loadstring("return {" .. table.concat(items, ",", 1, n) .. (n > 0 and "," or "") .. tail .. "}")("p", "q")
    print(#t, t[1], t[n], t[n + 1], t.k)
  end
end
local t = {5, 2, 8, 1}
table.sort(t)
print(unpack(t))
table.sort(t, function(a, b) return a > b end)
table.insert(t, 2, "two")
table.insert(t, "end")
print(table.remove(t, 1), table.remove(t, 9), table.getn(t), unpack(t))
print(select("#", table.remove({})), #{1, nil, 3}, #{n = 1}, unpack({1, 2}, 0, 3))
print(pcall(function() return table.concat({1, {}}) end))
print(pcall(function() table.insert(t, 1, 2, 3) end))
table.foreachi({"a", "b"}, print)
table.foreach({k = "v"}, print)
print(select(2, "a", "b", "c"), select(-1, "a", "b"), select(5, "a"), select("#", nil, nil), rawset(t, 1, 1) == t)
