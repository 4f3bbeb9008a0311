-- string.format is C's.
for _, flags in ipairs{"", "-", "+", " ", "#", "0", "+0", "-#", "#0"} do
  for _, size in ipairs{"", "8", ".0", ".3", "12.5"} do
    local row = {}
    for verb in ("dixXoueEfgG"):gmatch(".") do
      for _, n in ipairs{0, 1, -1, 255, 3.75, 1234567, 100000, 0.00001234} do
        row[#row + 1] = ("%" .. flags .. size .. verb):format(n)
      end
    end
    print(table.concat(row, "|"))
  end
end
print(("%5s|%-5s|%.2s|%5s|%s %s|%c%c|%%"):format("ab", "ab", "abc", "\195\169", 1, 0.1, 65, 200))
print(("%q"):format('a"b\\\n\r\0z'), ("%d %5.1f"):format("12", "2.25"), ("%f %05f %E"):format(1 / 0, -1 / 0, 1 / 0))
print(pcall(function() return string.format("%d", "x") end))
print(pcall(function() return ("%d"):format({}) end))
print(pcall(function() return string.format("%y", 1) end))
print(pcall(function() return string.format("%d") end))
