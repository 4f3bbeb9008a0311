-- Who calls this function?
--
--   $ probescript stacks label -- ./shop
--   hits:
--     3
--         label at /src/shop.c:36
--         main at /src/shop.c:47
--         ...

local usage = [[
usage: probescript stacks SPEC [FILE] [-p PID | -- COMMAND...]

Counts the hits of SPEC by stack, and prints them at the end, most frequent first.
With FILE it saves them: NAME.svg is a flame graph, NAME.pb.gz a profile for pprof,
and NAME.folded has a line for each stack.
]]

local file = arg[2]
local known = file and (file:find("%.svg$") or file:find("%.pb%.gz$") or file:find("%.folded$"))
check_args(usage, #arg == 1 or #arg == 2 and known)

-- A new file is tried now, so that no trace is made in vain. To rename a file to itself tells whether it exists.
if file and (select(2, os.rename(file, file)) or ""):find("no such file or directory$") then
  local trial, why = io.open(file, "a")
  if not trial then
    io.stderr:write("stacks: cannot write ", escape(why), "\n")
    exit(1)
  end
  trial:close()
  os.remove(file)
end

local hits = agg.count("hits")

probe(arg[1], { "$stack" }, function(e)
  hits:add(e.stack)
end)

if file then
  on_exit(function() hits:write(file) end)
end
