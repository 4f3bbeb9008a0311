"""Runs in gdb. Writes "MARK AT VALUE..." for each stop: to PROGRAM.gdb at the breakpoints that gdb chooses for the
marks in PROGRAM.json, and to PROGRAM.witness at the instructions that it lists."""
import functools
import json
import re

import gdb

program = gdb.current_progspace().filename
with open(program + ".json") as request:
    marks = json.load(request)
scopes = {}


def attempt(read, *args):
    """Says "formula" for an expression that mixes types, which DWARF 5, section 2.5.1.4, forbids."""
    try:
        return str(int(read(*args)))
    except gdb.error as error:
        return "formula" if "Incompatible types" in str(error) else "nil"


def as_a_user(root, path, _declared):
    return attempt(gdb.parse_and_eval, root + path).replace("formula", "nil")


@functools.cache
def symbols(pc, name, declared):
    """The variable of that line: the copy in scope at pc, or else all those in the function."""
    def among(block):
        while block:
            for symbol in block:
                if symbol.name == name and symbol.line == declared:
                    return [(block.start, symbol)]
            block = block.superblock
        return []

    found = among(gdb.block_for_pc(pc))
    if not found:
        outer = gdb.block_for_pc(pc)
        while not outer.superblock.is_static:
            outer = outer.superblock
        blocks = {(b.start, b.end): b for b in map(gdb.block_for_pc, range(outer.start, outer.end))}
        found = [pair for block in blocks.values() for pair in among(block)]
    return list(dict(found).values())


def by_declaration(root, path, declared):
    """Reads a variable whatever gdb takes the scope to be. The values of several copies are joined by "|"."""
    def read(symbol):
        value = symbol.value(frame)
        for member in re.findall(r"\w+", path):
            value = value[member]
        return value

    if not declared:
        return as_a_user(root, path, declared)
    frame = gdb.newest_frame()
    found = "|".join(attempt(read, symbol) for symbol in symbols(frame.pc(), root, declared)) or "nil"
    return entry_use(frame.pc(), root) if found == "nil" else found


def entry_use(pc, name):
    """Says "entry" if the location at pc is a value at the function's entry, which gdb finds only through a call
    site, and "formula" if it computes with one."""
    text = "".join(part for part in scopes[pc].split("Symbol ") if part.startswith(name + " "))
    entries = re.findall(r"Range (\w+)-(\w+):(.*?)(?=Range|$)", text, re.S)
    for low, high, where in entries:
        if int(low, 16) <= pc < int(high, 16) and "entry_value" in where:
            return "entry" if where.count("DW_OP_") <= 3 else "formula"
    return "nil"


def scope(where):
    try:
        return gdb.execute("info scope " + where, to_string=True)
    except gdb.error:
        return ""


class Stop(gdb.Breakpoint):
    def __init__(self, spec, mark, at, read, out):
        super().__init__(spec, internal=True)
        self.mark, self.at, self.read, self.out = mark, at, read, out

    def stop(self):
        print(self.mark, self.at, *(self.read(*value) for value in marks[self.mark]["values"]), file=self.out)
        return False


def run(suffix, read, wanted):
    with open(program + suffix, "w") as out:
        if wanted:
            gdb.execute("start")
            origin = int(gdb.parse_and_eval("(unsigned long)&clock_"))
            for spec, mark, at in wanted:
                if not spec:
                    scopes[origin + at] = scope(f"*{origin + at}") + scope(marks[mark]["function"])
            stops = [Stop(spec or f"*{origin + at}", mark, at, read, out) for spec, mark, at in wanted]
            gdb.execute("continue")
            for stop in stops:
                stop.delete()


for setting in "startup-with-shell off", "breakpoint always-inserted on", "displaced-stepping off", "auto-solib-add off":
    gdb.execute("set " + setting)
run(".gdb", as_a_user, [(mark["spec"], n, 0) for n, mark in enumerate(marks)])
run(".witness", by_declaration, [(None, n, at) for n, mark in enumerate(marks) for at in mark["instructions"] or []])
