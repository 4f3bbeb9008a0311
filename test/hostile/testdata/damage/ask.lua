-- Asks each question of the command line, such as "vars SPEC". A line says how it went; the answer or error follows.
local questions = {list = list, vars = vars, lines = lines}
for i = 1, #arg, 2 do
  local ok, answer = pcall(function() return tostring(questions[arg[i]](arg[i + 1])) end)
  print(arg[i] .. " " .. arg[i + 1] .. (ok and " is answered" or " is refused"))
  -- An error is escaped only when it ends a script.
  print(ok and answer or (answer:gsub("%c", " ")))
end
