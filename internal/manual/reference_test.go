package manual

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/cli"
	"github.com/simlock/simlock/internal/config"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

// marker ends the prose of a page.
const marker = "<!-- `make docs` writes the rest of this page. -->\n\n"

func TestTheReferencesAreCurrent(t *testing.T) {
	schema, err := json.MarshalIndent(config.Schema(), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"commands.md": commands(cli.Commands()), "errors.md": codes(), "config.md": keys(), "config.schema.json": string(schema) + "\n",
	} {
		path := "../../docs/" + name
		got, _ := os.ReadFile(path)
		if strings.HasSuffix(name, ".md") {
			written, _, _ := strings.Cut(string(got), marker)
			want = written + marker + want
		}
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if string(got) != want {
			t.Errorf("docs/%s is out of date; run: make docs", name)
		}
	}
}

func keys() string {
	table := heading("Key", "Default", "Meaning")
	for _, key := range config.Keys() {
		declared, fallback := config.Declared(key), ""
		if text, _ := json.Marshal(declared.Default); declared.Default != nil {
			fallback = code(string(text))
		}
		table += row(code(key), fallback, declared.Description)
	}
	return table
}

func codes() string {
	table := heading("Code", "Exit", "HTTP", "Meaning")
	for _, c := range api.Codes() {
		table += row(code(string(c)), fmt.Sprint(c.ExitCode()), fmt.Sprint(c.HTTPStatus()), c.Meaning())
	}
	return table
}

func commands(root *cobra.Command) string {
	page := "## Flags of every command\n" + flags(root, map[option]string{})
	for _, group := range root.Groups() {
		page += "\n## " + strings.TrimSuffix(group.Title, ":") + "\n"
		described := map[option]string{}
		for _, top := range children(root) {
			if top.GroupID != group.ID {
				continue
			}
			page += "\n### " + top.Name() + "\n"
			for _, command := range family(top) {
				page += "\n**" + code(strings.TrimSuffix(command.UseLine(), " [flags]")) + "**: " + prose(cmp.Or(command.Long, command.Short+".")) + "\n" + flags(command, described)
			}
		}
	}
	return page
}

// flags lists a command's own, and only names those that an earlier command has described.
func flags(command *cobra.Command, described map[option]string) (text string) {
	repeated := map[string][]string{}
	for _, o := range options(command.LocalFlags()) {
		if earlier, ok := described[o]; ok {
			name, _, _ := strings.Cut(o.form[strings.Index(o.form, "--"):], " ")
			repeated[earlier] = append(repeated[earlier], code(name))
			continue
		}
		described[o] = strings.TrimPrefix(command.CommandPath(), "simlock ")
		text += "- " + code(o.form) + ": " + prose(o.meaning) + "\n"
	}
	for _, earlier := range slices.Sorted(maps.Keys(repeated)) {
		text += "- As for " + code(earlier) + ": " + strings.Join(repeated[earlier], ", ") + "\n"
	}
	if text != "" {
		text = "\n" + text
	}
	return text
}

// Help is plain text but for its `code`, and GitHub reads what is between two $ as mathematics.
var markdownEscapes = strings.NewReplacer("<", `\<`, "*", `\*`, "$", `\$`)

func prose(help string) string {
	pieces := strings.Split(strings.TrimSpace(help), "`")
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = markdownEscapes.Replace(pieces[i])
	}
	return strings.Join(pieces, "`")
}

func code(text string) string { return "`" + text + "`" }

func heading(titles ...string) string {
	return row(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
