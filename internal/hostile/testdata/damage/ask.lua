-- Asks each question of the command line, such as "vars SPEC" or "define SPEC $vars", and prints the answer or the error.
local questions = {list = list, vars = vars, lines = lines, define = define}
for i, word in ipairs(arg) do
  if questions[word] then
    local ok, answer = pcall(function()
      return tostring(word == "define" and define(arg[i + 1], {arg[i + 2]}) or questions[word](arg[i + 1]))
    end)
    print(word .. ": " .. tostring(ok), (answer:gsub("%c", " ")))
  end
end
