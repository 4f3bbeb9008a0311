std = "lua51+probescript"
max_line_length = 120

stds.probescript = {
  read_globals = {
    "resolve", "attach", "on_event", "probe", "probes",
    "run", "wait", "every", "after", "on_exit", "exit", "check_args",
    "printf", "hex", "json", "why", "texts", "escape", "demangle", "bit", "agg",
    "list", "lines", "vars", "ptype", "help",
  },
}
