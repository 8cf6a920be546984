//go:build full

package rehearsal_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/opence-serverless/master/tests/rehearsal"
	"github.com/opence-serverless/master/tests/tools"
)

// lint runs cfn-lint, for which a warning is a failure too.
func lint(t *testing.T, region string, templates rehearsal.Templates) ([]byte, error) {
	// W3005 is about a DependsOn that CDK writes beside a reference.
	args := []string{"--ignore-checks", "W3005", "--regions", region, "--template"}
	for stack, text := range templates {
		file := filepath.Join(t.TempDir(), stack+".json")
		if err := os.WriteFile(file, text, 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, file)
	}
	return exec.Command(tools.Find(t, "cfn-lint"), args...).CombinedOutput()
}

func TestCfnLintPassesTheTemplates(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stack  []string
		stacks map[string]int // by region
	}{
		"by default": {nil, map[string]int{"us-east-1": 2}},
		// Stockholm has fewer kinds of resource than the oldest regions.
		"with every option": {[]string{
			`region = "eu-north-1"`, `alarm_email = "alarms@example.org"`, `domain = "master.example.org"`,
			`hosted_zone_id = "Z0123456789ABCDEFGHIJ"`, "waf_rate = 600", "reserved_concurrency = 5",
		}, map[string]int{"eu-north-1": 2, "us-east-1": 2}},
	} {
		t.Run(name, func(t *testing.T) {
			o := rehearsal.Options{Stack: c.stack}
			for region, want := range c.stacks {
				templates := rehearsal.Synthesize(t, o, region)
				if output, err := lint(t, region, templates); err != nil || len(templates) != want {
					t.Errorf("of %d templates in %s: %v\n%s", len(templates), region, err, output)
				}
			}
		})
	}
}

func TestCfnLintFindsAMisspeltProperty(t *testing.T) {
	t.Parallel()
	data := rehearsal.Synthesize(t, rehearsal.Options{}, "us-east-1")["opence-"+string(rehearsal.Name)+"-data"]
	misspelt := bytes.ReplaceAll(data, []byte("BillingMode"), []byte("BilingMode"))
	output, err := lint(t, "us-east-1", rehearsal.Templates{"misspelt": misspelt})
	if err == nil || !bytes.Contains(output, []byte("BilingMode")) {
		t.Errorf("got %v\n%s", err, output)
	}
}
