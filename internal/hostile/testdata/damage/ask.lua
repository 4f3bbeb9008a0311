-- Asks each question of the command line that Lua has a function for, such as "vars SPEC", and prints the answer or
-- the error. That leaves out define, which only the subcommand can ask.
local questions = {list = list, vars = vars, lines = lines}
for i, word in ipairs(arg) do
  if questions[word] then
    local ok, answer = pcall(function() return tostring(questions[word](arg[i + 1])) end)
    print(word .. ": " .. tostring(ok), (answer:gsub("%c", " ")))
  end
end
