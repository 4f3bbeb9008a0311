-- Which Python functions are called, and how often?
--
--   $ probescript pycalls -- /usr/bin/python3.11 -I -S calls.py
--   calls:
--     600  leaf                         /src/calls.py
--      70  __init__                     <frozen importlib._bootstrap>
--     ...

local usage = [[
usage: probescript pycalls [--each] [TARGET] [-p PID | -- COMMAND...]

Counts the calls of Python functions by name and file, and prints them at the end,
largest first. --each prints every call instead, with the line at which it ends. A
generator counts each time it is resumed. TARGET is the file that has CPython's
markers, such as libpython3.11, if that is not the traced program itself.
]]

local each = arg[1] == "--each" and table.remove(arg, 1)
local target = arg[1]
check_args(usage, #arg <= 1 and not (target and target:find("^%-")))

-- CPython 3.11 passes function__entry for hardly any call, but function__return for all, also when they raise.
local spec = (target or "") .. ":%python:function__return"
local exprs = { "source=$arg1:string", "name=$arg2:string", "at=$arg3" }

if each then
  probe(spec, exprs, function(e)
    printf("%7d %s  %s:%s\n", e.tid, escape(e.name or "?"), escape(e.source or "?"), e.at)
  end):report()
else
  local calls = agg.count("calls")
  probe(spec, exprs, function(e)
    calls:add(e.name, e.source)
  end)
end
