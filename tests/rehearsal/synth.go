//go:build full

package rehearsal

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/opence-serverless/master/tests/blackbox"
)

const synthBinary = "github.com/opence-serverless/master/infra/cmd/synth"

// Templates holds each stack's template, by the stack's name.
type Templates map[string][]byte

// assembly holds templates by their stacks' region.
type assembly map[string]Templates

var syntheses sync.Map // a settings file's text to func() (assembly, error)

// Synthesize returns the stacks of one region. It runs the CDK app once for each settings file.
func Synthesize(t testing.TB, o Options, region string) Templates {
	t.Helper()
	app, settings := blackbox.Build(t, synthBinary), o.settingsFile()
	once, _ := syntheses.LoadOrStore(settings, sync.OnceValues(func() (assembly, error) {
		return synthesize(app, settings, t.TempDir())
	}))
	stacks, err := once.(func() (assembly, error))()
	if err != nil {
		t.Fatal(err)
	}
	return stacks[region]
}

func (o Options) settingsFile() string {
	var file strings.Builder
	fmt.Fprintf(&file, "[stack]\nname = %q\n%s\n[master]\n", Name, strings.Join(o.Stack, "\n"))
	for _, pair := range o.Master {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&file, "%s = %q\n", name, value)
	}
	return file.String()
}

func synthesize(app, settings, folder string) (assembly, error) {
	file, out := filepath.Join(folder, "settings.toml"), filepath.Join(folder, "cdk.out")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		return nil, err
	}
	if output, err := exec.Command(app, "--settings", file, "--out", out, "--placeholders").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("synthesis: %w\n%s", err, output)
	}
	return readAssembly(out)
}

func readAssembly(folder string) (assembly, error) {
	var manifest struct {
		Artifacts map[string]struct {
			Type, Environment string
			Properties        struct{ TemplateFile string }
		}
	}
	text, err := os.ReadFile(filepath.Join(folder, "manifest.json"))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &manifest); err != nil {
		return nil, err
	}
	stacks := assembly{}
	for name, artifact := range manifest.Artifacts {
		if artifact.Type != "aws:cloudformation:stack" {
			continue
		}
		region := path.Base(artifact.Environment) // aws://account/region
		if stacks[region] == nil {
			stacks[region] = Templates{}
		}
		stacks[region][name], err = os.ReadFile(filepath.Join(folder, artifact.Properties.TemplateFile))
		if err != nil {
			return nil, err
		}
	}
	return stacks, nil
}
