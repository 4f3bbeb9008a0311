-- Numbers print, convert and compute as doubles do.
print(0.1, 1 / 3, 100, 1e14 - 1, 1e100, 2 ^ 0.5, -1.5e-7, 123456.789e3, 1 / 0, -1 / 0, 010, 0x1F, 3e0, .5, 5.)
print(0.1 + 0.2 .. "", "x" .. 1 / 3, 1 .. 2, math.huge, -math.huge, math.pi, 1e300 * 10)
print(5 % 3, -5 % 3, 5 % -3, -5 % -3, 5.5 % 2, -0.5 % 1, 2 ^ -1, 2 ^ 10, -2 ^ 2, 7 / 2, 1 % 0 ~= 1 % 0)
print("10" + 1, "0x10" * 1, " 5 " - 1, "1e2" / 1, -"2", "010" + 0)
for _, s in ipairs{
  "1e3", "0x", "0x1p4", "1_0", "0b1", "0o7", " 12\r\n", "", "-", "+3", "- 3", "--3", "1 2", "1e", "-0x10",
} do
  print(s, tonumber(s))
end
print(tonumber("ff", 16), tonumber("0xff", 16), tonumber("z", 36), tonumber("8", 8), tonumber(11, 2), tonumber({}))
print(math.floor(-1.5), math.ceil(1.2), math.floor("2.5"), math.abs(-3), math.fmod(-7, 3), math.modf(-2.5))
print(math.max(1, 5, 3), math.min(2, -1), math.log10(1000), math.log10(1e15), math.sqrt(2), math.frexp(8))
print(math.exp(1), math.log(2), math.deg(1), math.rad(90), math.atan2(1, 2), math.ldexp(1, 4), math.pow(2, 8))
print(math.random(3, 3), math.random(1), math.random() < 1, pcall(function() return math.random(0) end))
