-- Which files does this command open?
--
--   $ probescript opens -- cat /etc/debian_version /nowhere
--     ...
--     18318 cat                  3  /etc/debian_version
--     18318 cat             ENOENT  /nowhere
--     ...

local usage = [[
usage: probescript opens [-p PID | -- COMMAND...]

Prints each attempt to open a file through the C library: the process, the
descriptor or the error, and the path. "fd 3/" starts a path that is relative to
that open folder. An error is "failed" where errno cannot be read.
]]
check_args(usage, #arg == 0)

local AT_FDCWD = -100
local any = false

local function opened(e)
  any = true
  local path = e.path and escape(e.path) .. (why(e, "path") and "..." or "") or texts(e).path
  if e.folder and e.folder ~= AT_FDCWD and path:sub(1, 1) ~= "/" then
    path = "fd " .. e.folder .. "/" .. path
  end
  printf("%7d %-15s %6s  %s\n", e.pid, escape(e.comm), e.retval >= 0 and e.retval or e.errno or "failed", path)
end

-- These make the system call themselves. fopen, freopen, opendir, mkstemp and the rest end in one of them.
local sites, seen = {}, {}
for _, name in ipairs({
  "open", "open64", "openat", "openat64", "creat", "creat64",
  "__open_nocancel", "__open64_nocancel", "__openat_nocancel", "__openat64_nocancel",
}) do
  local exprs = name:find("openat") and { "$retval:s32", "path=$arg2:string", "folder=$arg1:s32" }
    or { "$retval:s32", "path=$arg1:string" }
  exprs[#exprs + 1] = "errno=$exit(errno):text"
  local found, list = pcall(resolve, "libc:" .. name .. "%return", exprs, { max_string = 4000 })
  if not found and name == "open" then
    error(list, 0)
  end
  for _, site in ipairs(found and list or {}) do
    local place = site.target .. ":" .. site.address -- most of the names are aliases
    if not seen[place] then
      seen[place], sites[#sites + 1] = true, site
    end
  end
end
local p = on_event(attach(sites), opened):report()

on_exit(function()
  local stats = p:stats()
  if not any and stats.lost + stats.unhandled == 0 and not stats.missed then
    io.stderr:write("nothing was opened through the C library; what a static or Go program opens is not seen\n")
  end
end)
