package cli

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

var update = flag.Bool("update", false, "rewrite the tables in docs that come from the code")

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// pageHas checks the part of a page between two comments with the given name.
func pageHas(t *testing.T, path, name string, lines []string) {
	t.Helper()
	page, begin, end := readPage(t, path), "<!-- "+name+" -->\n", "<!-- /"+name+" -->\n"
	before, rest, _ := strings.Cut(page, begin)
	_, after, _ := strings.Cut(rest, end)
	want := before + begin + strings.Join(lines, "\n") + "\n" + end + after
	if *update {
		if err := os.WriteFile(filepath.Join("..", path), []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if page != want {
		t.Errorf("%s is out of date: run go test ./cli -run Docs -update", path)
	}
}

func TestDocsListEverySetting(t *testing.T) {
	lines := []string{"| Variable | Default | Meaning |", "| --- | --- | --- |"}
	for _, s := range config.All() {
		value := "`" + strings.ReplaceAll(s.Default, ",", "`, `") + "`"
		lines = append(lines, fmt.Sprintf("| `%s` | %s | %s |", s.Name.Variable(), strings.ReplaceAll(value, "``", ""),
			s.Help))
	}
	pageHas(t, "docs/settings.md", "settings", lines)
}

func TestDocsListEveryCommand(t *testing.T) {
	var lines []string
	group := ""
	for _, command := range newParser(new(commands)).Model.Leaves(true) {
		if title := command.ClosestGroup().Title; title != group {
			lines, group = append(lines, "", "## "+title, "", "| Command | Does |", "| --- | --- |"), title
		}
		usage := []string{command.Path()}
		for _, argument := range command.Positional {
			usage = append(usage, strings.NewReplacer("<", "", ">", "").Replace(strings.ToUpper(argument.Summary())))
		}
		for _, f := range command.Flags {
			if f.Required {
				usage = append(usage, "--"+f.Name+" "+f.FormatPlaceHolder())
			}
		}
		lines = append(lines, fmt.Sprintf("| `%s` | %s |", strings.Join(usage, " "), command.Help))
	}
	pageHas(t, "docs/commands.md", "commands", lines)
}

func TestDocsListEveryRole(t *testing.T) {
	kinds := func(all []store.Kind) string {
		var names []string
		for _, kind := range all {
			names = append(names, kind.Name)
		}
		return strings.Join(slices.Sorted(slices.Values(names)), ", ")
	}
	lines := []string{"| Role | Secrets | Writes | Also reads |", "| --- | --- | --- | --- |"}
	for _, f := range append(routes.All(), routes.Function{Name: "prober", Access: routes.Prober}) {
		var secrets []string
		for _, name := range f.Secrets {
			if name != config.PublicURL && name != config.DiscordPublicKey {
				secrets = append(secrets, "`"+string(name)+"`")
			}
		}
		lines = append(lines, fmt.Sprintf("| %s | %s | %s | %s |", f.Name, strings.Join(secrets, ", "), kinds(f.Writes),
			kinds(f.Reads)))
	}
	pageHas(t, "docs/security.md", "roles", lines)
}

func TestDocsLinkOnlyToWhatExistsAndTheREADMEToEveryPage(t *testing.T) {
	pages, _ := fs.Glob(os.DirFS(".."), "docs/*.md")
	for _, page := range pages {
		if !strings.Contains(readPage(t, "README.md"), "("+page+")") {
			t.Errorf("the README doesn't link to %s", page)
		}
	}
	markdownLink := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	punctuation := regexp.MustCompile(`[^a-z0-9 #\n_-]`)
	for _, page := range append(pages, "README.md") {
		for _, link := range markdownLink.FindAllStringSubmatch(readPage(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			// Headings, spelled as their anchors are.
			anchors := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(readPage(t, target)), ""), " ", "-")
			if link[2] != "" && !strings.Contains(anchors, "#-"+link[2]+"\n") {
				t.Errorf("%s links to %s#%s, which has no such heading", page, target, link[2])
			}
		}
	}
}
