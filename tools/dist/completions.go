package main

import (
	"bytes"
	"embed"
	"io/fs"
	"strings"
	"text/template"

	"probescript/internal/usage"
	"probescript/runtime"
	"probescript/scripts"
)

//go:embed templates
var templates embed.FS

// word is a subcommand or a shipped script.
type word struct{ Name, Help string }

// completion returns the script for bash, zsh or fish.
func completion(shell string) ([]byte, error) {
	data := struct {
		Flags                []usage.Flag
		Backends             string
		Subcommands, Scripts []word
	}{Flags: usage.Flags(runtime.Backends()), Backends: strings.Join(usage.Backends(runtime.Backends()), " ")}
	for _, form := range usage.Forms {
		if form.Subcommand != "" {
			data.Subcommands = append(data.Subcommands, word{form.Subcommand, form.Help})
		}
	}
	files, _ := fs.Glob(scripts.Files, "*.lua") // reading embedded files cannot fail
	for _, file := range files {
		source, _ := scripts.Files.ReadFile(file)
		question, _, _ := strings.Cut(string(source), "\n")
		data.Scripts = append(data.Scripts, word{strings.TrimSuffix(file, ".lua"), strings.TrimPrefix(question, "-- ")})
	}
	// All three shells end a single-quoted string, and take an escaped quote, in the same way.
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	t, err := template.New(shell).Funcs(template.FuncMap{"quote": quote}).ParseFS(templates, "templates/"+shell)
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	err = t.Execute(&b, data)
	return b.Bytes(), err
}
