package main

import (
	"bytes"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"probescript/internal/usage"
	"probescript/lua"
	"probescript/runtime"
	"probescript/scripts"
	"probescript/test/fixture"
)

// generated returns a prefix that has the generated files.
func generated(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	files, err := release{version: "1"}.generate()
	if err == nil {
		err = files.write(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// additions asks a session for what it has and lua5.1 lacks: "probe", "agg.hist", and methods as ":add".
func additions(t *testing.T) []string {
	t.Helper()
	own := strings.Fields(fixture.Sh(t, "", `lua5.1 -e 'for name in pairs(_G) do print(name) end'`))
	var out bytes.Buffer
	status := lua.Run(lua.Config{Output: &out, Quiet: true, Args: own, Script: &lua.Script{Name: "test", Source: []byte(`
		local own = {}
		for _, name in ipairs(arg) do own[name] = true end
		for name, value in pairs(_G) do
			if not own[name] and type(value) == "function" then
				print(name)
			elseif not own[name] and value ~= arg then
				for field in pairs(value) do print(name .. "." .. field) end
			end
		end
		local counts, p = agg.count(), probe("no-such-library:f", {pending = true})
		for _, object in ipairs{counts, p} do
			for method in pairs(getmetatable(object).__index) do print(":" .. method) end
		end
		counts:rows()
		p:detach()`)}})
	names := strings.Fields(out.String())
	if status != 0 || !slices.Contains(names, "agg.hist") || !slices.Contains(names, ":detach") {
		t.Fatalf("status %d, and the names %q", status, names)
	}
	return names
}

func TestManPage(t *testing.T) {
	dir := generated(t)
	fixture.Sh(t, dir, "mandoc -T lint -W warning "+manPath+" >&2")
	page := fixture.Sh(t, dir, "mandoc -T ascii "+manPath+` | sed 's/.\x08//g'`)
	want := []string{`"a\x1b"`}
	for _, flag := range usage.Flags(runtime.Backends()) {
		if !regexp.MustCompile(`(?s)\nOPTIONS.*\n {7}` + flag.String() + `\s`).MatchString(page) {
			t.Errorf("the man page's options lack %s", flag)
		}
	}
	for _, form := range usage.Forms {
		want = append(want, "probescript "+form.String())
	}
	for _, name := range additions(t) {
		want = append(want, name+"(")
	}
	for _, text := range want {
		if !strings.Contains(page, text) {
			t.Errorf("the man page lacks %q", text)
		}
	}
}

func TestAnnotations(t *testing.T) {
	dir := generated(t)
	fixture.Sh(t, dir, "lua5.1 "+annotationsPath)
	text := fixture.Sh(t, dir, "cat "+annotationsPath)
	want := []string{
		"---@overload fun(spec: string, handler?: probescript.Handler, options?: probescript.ProbeOptions)",
		"---@param seconds? number\nfunction wait(seconds) end\n",
		"function Count:add(...)", "function Sum:add(value, ...)", "function Histogram:percentile(p, ...)",
		"---@field comm string", "---@field max_string integer?",
	}
	for _, name := range additions(t) {
		if name[0] != ':' {
			name = "\nfunction " + name
		}
		want = append(want, name+"(")
	}
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("the annotations lack %q", part)
		}
	}
}

// completers print what a shell offers at the end of the line in $1. zsh completes only on a terminal.
var completers = map[string]string{
	"bash": `. ` + bashPath + `
		read -ra COMP_WORDS <<<"${1//=/ = }."
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		COMP_WORDS[-1]=${COMP_WORDS[-1]%.}
		_probescript probescript "${COMP_WORDS[-1]}"
		printf '%s\n' "${COMPREPLY[@]}"`,
	"fish": `function probescript; end; source ` + fishPath + `; complete -C $argv[1] | sed 's/\t.*//; s/.*=//'`,
	"zsh": `zmodload zsh/zpty
		zpty shell zsh -f
		zpty -w shell 'fpath=(share/zsh/site-functions $fpath); autoload compinit; compinit -u -D; : >offers
			compadd() { local -a m; [[ " $* " == *" -"[ODA]" "* ]] || builtin compadd -O m "$@"; print -rl -- $m >>offers; builtin compadd "$@" }
			finish() { print FINI""SHED; exit }; comppostfuncs=(finish); print REA""DY'
		zpty -r shell line '*READY*'
		zpty -w -n shell "$1"$'\t'
		zpty -r shell line '*FINISHED*'
		cat offers`,
}

func TestCompletions(t *testing.T) {
	var flags, shipped, first []string
	for _, flag := range usage.Flags(runtime.Backends()) {
		flags = append(flags, flag.String())
	}
	files, _ := fs.Glob(scripts.Files, "*.lua")
	for _, file := range files {
		shipped = append(shipped, strings.TrimSuffix(file, ".lua"))
	}
	for _, form := range usage.Forms {
		first = append(first, strings.Fields(form.Subcommand)...)
	}
	for shell, completer := range completers {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			fixture.Need(t, shell)
			dir := generated(t)
			if err := (tree{"completer": []byte(completer), "mine.lua": nil}).write(dir); err != nil {
				t.Fatal(err)
			}
			for _, c := range []struct {
				line, never string
				want        []string
			}{
				{"-", "trace", flags},
				{"-d 1s ", "bpf", slices.Concat(first, shipped, []string{"mine.lua"})},
				{"--backend ", "mine.lua", usage.Backends(runtime.Backends())},
				{"--backend=p", "bpf", []string{"ptrace"}},
				{"scripts ", "doctor", shipped},
				{"trace f -o m", "trace", []string{"mine.lua"}},
				{"trace f -- cat ", "doctor", []string{"mine.lua"}},
			} {
				got := strings.Fields(fixture.Sh(t, dir, "HOME=$PWD timeout 60 "+shell+" completer 'probescript "+c.line+"'"))
				lacks := func(word string) bool { return !slices.Contains(got, word) }
				if slices.ContainsFunc(c.want, lacks) || !lacks(c.never) {
					t.Errorf("after %q it offers %q; want %q, and not %q", c.line, got, c.want, c.never)
				}
			}
		})
	}
}
