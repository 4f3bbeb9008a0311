-- Which C++ exceptions are thrown, and from where?
--
--   $ probescript throws -- ./errors
--   throws:
--     3  std::runtime_error
--         __cxa_throw in /usr/lib/x86_64-linux-gnu/libstdc++.so.6.0.30
--         check at /src/errors.cc:8
--         main at /src/errors.cc:17
--         ...

local usage = [[
usage: probescript throws [-p PID | -- COMMAND...]

Counts the C++ exceptions by type and stack, caught or not, and prints them at
the end, most frequent first. To rethrow one does not count again.
]]
check_args(usage, #arg == 0)

local throws = agg.count("throws")

-- The second argument is a std::type_info: a vtable pointer, and then the mangled name.
local function thrown(e)
  local name = e.type and demangle("_ZTS" .. e.type:gsub("^%*", "")):match("^typeinfo name for (.*)")
  throws:add(name or e.type, e.stack)
end

-- The first is a program that has the C++ library linked in.
local failure
for _, target in ipairs({ "", "libc++abi", "libstdc++" }) do
  local _, result = pcall(probe, target .. ":__cxa_throw", { "type=((char **)$arg2)[1]", "$stack" }, thrown)
  failure = result
end
if #probes() == 0 then
  error(failure, 0)
end
