-- The string library works on bytes, and its patterns are Lua's.
local subjects = {"", "hello world", "  key = value;  ", "f(a(b)c)d", "THE (quick) fox", "a.b-c]^", "abab\0\255 12.5x"}
local patterns = {
  "", "o", "l+", "l*", "l-o", "l?", "^h", "d$", "^%s*(.-)%s*$", "(%w+)%s*=%s*(%w+)", "%b()", "%f[%a]%a+", "%f[%A]",
  "()b()", "(ab)%1", "[%a_][%w_]*", "[^%s]+", "[a-c]+", "[]^]", "[%]-]", "[.-]", "%d+%.?%d*", "%z", "%p", "%u%U", "%x+",
  "((a)(b))", ".-", ".*", "$", "^", "a$b", "%c", "%l+", "[\128-\255]", "%.", "b-", "(", ")x*", "%", "[a", "%1", "%f",
}
local function show(...) print(select("#", ...), ...) end
local function try(f, ...) local r = {pcall(f, ...)}; if r[1] then return unpack(r, 2) end return "error" end
for _, s in ipairs(subjects) do
  s = s:gsub("%z", "0")
  for _, p in ipairs(patterns) do
    show(p, try(string.find, s, p))
    show(try(string.match, s, p, 3))
    show(try(string.gsub, s, p, "<%0%%%1>"))
    show(try(function()
      local found = {}
      for a, b in s:gmatch(p) do found[#found + 1] = a .. "/" .. tostring(b) end
      return table.concat(found, "|")
    end))
  end
end
print(("abc"):gsub("%w", {a = 1, b = false}), ("abc"):gsub(".", string.upper, 2), ("a.b"):find(".", 1, true))
print(("abc"):find("", 10), ("abc"):find("c", -1), ("abc"):gsub("b", 0.5), pcall(string.gsub, "a", "a", {a = {}}) or 0)
for i = -4, 4 do
  for j = -4, 4 do print(("abc"):sub(i, j), ("abc"):byte(i, j)) end
end
print(("abc"):byte(), ("abc"):byte(-1), ("x"):rep(3), ("x"):rep(-1), ("ab"):rep("2"), string.len(123), ("abc"):sub("2"))
print(("\233aZ"):upper(), ("\201aZ"):lower(), ("abc"):reverse(), string.char(104, 200), "a" < "B", "a" <= "a", "" < "a")
