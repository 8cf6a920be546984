// Package layers checks which packages import which. Only test files may import anything.
//
// Run it with -count=1: Go's test cache doesn't notice a change in the packages that go list reads.
package layers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/opence-serverless/master/"

// layers holds patterns for path.Match, lowest layer first. A package may import from its own layer and lower ones.
var layers = []string{
	`shared/protocol shared/protocol/stats shared/store shared/store/* shared/store/dynamo/dynamotest shared/safefile
		shared/ops/sleep`,
	"shared/config shared/routes shared/audit shared/audit/outbox shared/ops/* shared/protocol/client",
	"shared/registry shared/registry/applications shared/registry/index",
	`shared/servers shared/servers/* shared/registry/peers shared/players shared/netlist shared/netlist/netlisttest
		shared/backup shared/history shared/web/sessions shared/web/pagetext shared/protocol/gamesim`,
	"shared/web/api shared/web/html shared/web/html/htmltest shared/discord shared/discord/discordtest",
	"shared/master",
	`shared/master/open shared/config/ssm shared/config/ssm/ssmtest shared/config/tomlfile
		shared/distribution shared/distribution/*`,
	"shared/web/lambda shared/mastertest",
	"prober",
	"functions/* functions/*/lambda prober/cmd/prober",
	"cli cli/*",
	"infra infra/* infra/cmd/* infra/deploy/deploytest tools/* tests/* tests/*/*",
}

// layerOf returns a package's layer, counted from 1, or 0 if it has none.
func layerOf(name string) int {
	for i, patterns := range layers {
		for pattern := range strings.FieldsSeq(patterns) {
			if matched, _ := path.Match(pattern, name); matched {
				return i + 1
			}
		}
	}
	return 0
}

// functionOf returns the function that a package belongs to, or "".
func functionOf(name string) string {
	parts := strings.Split(name, "/")
	if parts[0] != "functions" {
		return ""
	}
	return path.Join(parts[:min(2, len(parts))]...)
}

func isTestHelper(name string) bool {
	return strings.HasPrefix(name, "tests/") || strings.HasSuffix(name, "test")
}

// pkg is a package as go list prints it. Deps holds its indirect imports too.
type pkg struct {
	ImportPath    string
	Imports, Deps []string
}

// problems returns a message for each rule that the package breaks.
func (p pkg) problems() (found []string) {
	name := strings.TrimPrefix(p.ImportPath, module)
	if layerOf(name) == 0 {
		return []string{name + " is in no layer: add it to the table in tests/layers"}
	}
	for _, importPath := range p.Imports {
		imported, ours := strings.CutPrefix(importPath, module)
		switch {
		case !ours:
		case layerOf(imported) > layerOf(name):
			found = append(found, fmt.Sprintf("%s imports %s, which is in a higher layer", name, imported))
		case isTestHelper(imported) && !isTestHelper(name):
			found = append(found, fmt.Sprintf("%s imports %s, which is only for tests", name, imported))
		case functionOf(name) != "" && functionOf(imported) != "" && functionOf(name) != functionOf(imported):
			found = append(found, fmt.Sprintf("%s imports %s, which is another function", name, imported))
		}
	}
	onLambda := strings.HasPrefix(name, "functions/") || name == "shared/web/lambda"
	if onLambda && slices.ContainsFunc(p.Deps, func(dep string) bool { return strings.Contains(dep, "sqlite") }) {
		found = append(found, name+" runs on Lambda, and must not link SQLite")
	}
	return found
}

// listPackages returns the packages of all three modules, by their paths inside the repository.
func listPackages(t *testing.T) map[string]pkg {
	list := exec.CommandContext(t.Context(), "go", "list", "-tags=full", "-json=ImportPath,Imports,Deps", module+"...")
	list.Stderr = t.Output()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]pkg{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p pkg
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages[strings.TrimPrefix(p.ImportPath, module)] = p
	}
	return packages
}

func TestEveryImportFollowsTheLayers(t *testing.T) {
	packages := listPackages(t)
	for _, name := range []string{"cli", "infra", "tests/rehearsal"} { // one from each module
		if p := packages[name]; len(p.Imports) == 0 || len(p.Deps) == 0 {
			t.Errorf("go list shows no imports for %s", name)
		}
	}
	for _, p := range packages {
		for _, problem := range p.problems() {
			t.Error(problem)
		}
	}
}

func TestAWrongImportIsReported(t *testing.T) {
	packages := listPackages(t)
	for _, c := range []struct{ from, imports, want string }{
		{"shared/store", "shared/registry", "higher layer"},
		{"shared/web/api", "shared/master", "higher layer"},
		{"shared/master", "shared/web/lambda", "higher layer"},
		{"functions/list", "functions/publish", "another function"},
		{"prober", "functions/probes", "higher layer"},
		{"functions/list/lambda", "shared/master/open", "SQLite"}, // which imports it in turn
		{"cli", "shared/mastertest", "only for tests"},
		{"shared/util", "shared/store", "no layer"},
	} {
		imported := packages[c.imports]
		wrong := pkg{ImportPath: module + c.from, Imports: []string{imported.ImportPath}, Deps: imported.Deps}
		if got := wrong.problems(); len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("%s importing %s: got %q, want %q", c.from, c.imports, got, c.want)
		}
	}
}
