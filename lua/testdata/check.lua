local check = {}

function check.equal(got, want)
  if got ~= want then
    error(("got %s, want %s"):format(tostring(got), tostring(want)), 2)
  end
end

-- fails wants an error that starts with the line of f, which must be a one-liner, and holds the text.
function check.fails(f, text)
  local info = debug.getinfo(f, "S")
  local place = ("%s:%d: "):format(info.source:gsub("^[@=]", ""), info.linedefined)
  local ok, message = pcall(f)
  if ok or message:sub(1, #place) ~= place or not message:find(text, 1, true) then
    error(("got %s, want %s...%s"):format(tostring(message), place, text), 2)
  end
end

return check
