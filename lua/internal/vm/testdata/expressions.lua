-- Random expressions give the same values as operands, conditions and assignments.
local seed = 7
local function pick(list) seed = seed * 16807 % 2147483647; return list[seed % #list + 1] end
local leaves = {
  "a", "b", "n", "f", "up", "t.x", "t.no", "t[1]", "1", "2", "'3'", "nil", "true", "false", "id(a)", "(...)",
}
local forms = {
  "(@ and @)", "(@ or @)", "(@ and @ or @)", "(@ or @ and @)", "(not @)", "(@ == @)", "(@ ~= @)",
  "((@ or 1) + (@ or 2))",
  "((@ and 1 or 2) < (@ and 2 or 1))", "((@ and 1 or 2) >= a)", "id(@, @)", "(({@, k = @})[1])",
  "((@ and 4 or 5) .. a .. b)", "(t:m(@))", "(function() return @ end)(...)",
}
local function expression(depth)
  if depth == 0 then return pick(leaves) end
  local form = pick(forms):gsub("function%(%)", "function(...)")
  return (form:gsub("@", function() return expression(pick{0, depth - 1, depth - 1}) end))
end
local uses = {
  "return @", "a = @; return a, b", "a, b = @, @; return a, b", "local x, y, z = @, @; return x, y, z",
  "up = @; return up",
  "t.x, a = @, @; return t.x, a", "if @ then return 1 elseif @ then return 2 else return 3 end",
  "local c = 0; while @ do c = c + 1; if c > 1 then break end end; return c",
  "local c = 0; repeat c = c + 1; local d = c > 2 until d or @; return c",
}
local prelude = [[
local up, t = 9, {7, x = 8, m = function(_, v) return v end}
local function id(...) return ... end
return (function(a, b, n, f, ...) %s end)(5, 6, nil, false, "v")]]
for _ = 1, 4000 do
  local body = pick(uses):gsub("@", function() return expression(3) end)
  local outcome = {pcall(assert(loadstring(prelude:format(body))))}
  print(body, outcome[1] and tostring(outcome[2]), outcome[3], outcome[4])
end
