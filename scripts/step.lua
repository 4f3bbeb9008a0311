-- Which lines of this function run, and what do they change?
--
--   $ probescript step parse_item -- ./shop
--   #1        7  int parse_item(int n)
--   #1               | n=0
--   #1        8  {
--   #1        9      int price = n * 10;
--   #1               | price=0
--   #1       10      return price;
--   #1       11  }
--   #1               | returns 0
--   ...

local usage = [[
usage: probescript step FUNCTION [-p PID | -- COMMAND...]

Prints each line of FUNCTION as it runs, and below it the variables that changed.
Calls are numbered, which tells threads and the levels of a recursion apart. It
needs debug information and the source; see --source-dir.
]]
check_args(usage, #arg == 1)

local spec = arg[1]:gsub("%%return$", "")
local sites = resolve(spec .. ";*", { "$vars", "step_frame=$frame" })

local source, entries = {}, {}
for _, line in ipairs(lines(spec)) do
  source[line.file .. ":" .. line.line] = line.text
end
for _, site in ipairs(resolve(spec .. ":0", {})) do
  entries[site.file .. ":" .. site.line] = true
end

local calls, count = {}, 0 -- by process and frame

local function show(call, line, text)
  printf("%-5s %5s  %s\n", "#" .. call.number, line, text)
end

on_event(attach(sites), function(e)
  local at, frame = e.file .. ":" .. e.line, e.pid .. " " .. tostring(e.step_frame)
  local call = calls[frame]
  if entries[at] or not call then
    count = count + 1
    call = { number = count, values = {} }
    calls[frame] = call
  end

  local values, changed = texts(e), {}
  values.step_frame = nil
  for name, text in pairs(values) do
    if text ~= (call.values[name] or "<optimized_out>") then
      changed[#changed + 1] = escape(name) .. "=" .. text
    end
  end
  call.values = values

  -- A line fires before it runs, so what has changed is the work of the line before.
  local text = escape((source[at] or ""):gsub("\t", "    "):match("^(.-)%s*$"))
  if entries[at] then show(call, e.line, text) end
  if #changed > 0 then show(call, "", "    | " .. table.concat(changed, " ")) end
  if not entries[at] then show(call, e.line, text) end
end):report()

-- A function that is only inlined has no return.
local returns, p = pcall(probe, spec .. "%return", { "$frame" }, function(e)
  local frame, result = e.pid .. " " .. tostring(e.frame), texts(e).retval
  if calls[frame] then
    show(calls[frame], "", "    | returns" .. (result and " " .. result or ""))
    calls[frame] = nil
  end
end)
if returns then
  p:report()
end
