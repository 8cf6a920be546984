package infra

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/jsii-runtime-go"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/protocol"
)

// Synthesis takes seconds, so every test reads one of these two deployments.
var (
	// standard has every default, and the one setting that make deploy asks for.
	standard deployment
	// custom has every option the other way, and every job scheduled.
	custom deployment
)

var customSettings = `
[stack]
name = "eu"
region = "eu-west-1"
alarm_email = "ops@example.org"
domain = "master.example.org"
hosted_zone_id = "Z0123"
prober_task = false
dashboard = false
provisioned = false
daily_cap = 0
monthly_budget = 0
max_reads = 0
max_writes = 0
reserved_concurrency = 20
waf_rate = 600
stopped = true

[master]
name = 'The "EU" <Master> \ ${x}'
discord_guild = 1
discord_channel = 2
discord_client_id = 3
netlist = true
netlist_tor_url = ""
peers = "https://peer.example.org ` + protocol.GenerateKey().Public().String() + `"
`

type deployment struct {
	file                            *settings.File
	folder                          string
	built                           assets.Built
	findings                        error
	data, service, certificate, waf template
}

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "infra-test-")
	must(err)
	defer os.RemoveAll(folder)
	defer jsii.Close()
	standard = synthesize(filepath.Join(folder, "standard"), "[stack]\nalarm_email = 'ops@example.org'")
	custom = synthesize(filepath.Join(folder, "custom"), customSettings)
	m.Run()
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func synthesize(folder, content string) deployment {
	file, err := settings.Parse(content)
	must(err)
	file.InstancesPerShare = 3
	built, err := assets.In(folder).Build(context.Background(), assets.Placeholders, file.Functions(), file.HasProberTask())
	must(err)
	d := deployment{file: file, folder: folder, built: built, findings: Synthesize(file, built, folder)}
	for part, into := range map[settings.Part]*template{
		settings.Data: &d.data, settings.Service: &d.service,
		settings.Certificate: &d.certificate, settings.WAF: &d.waf,
	} {
		name, _ := file.NameAndRegion(part)
		if text, err := os.ReadFile(filepath.Join(folder, name+".template.json")); err == nil {
			*into = decode[template](text)
		}
	}
	return d
}

type template struct {
	Parameters map[string]struct {
		Type, Default string
		NoEcho        bool
	}
	Resources map[string]resource[json.RawMessage]
	Outputs   map[string]struct{ Value expression }
}

type resource[P any] struct {
	Type, DeletionPolicy, UpdateReplacePolicy string
	DependsOn                                 []string
	Metadata                                  struct {
		Main string `json:"opence:main"`
	}
	Properties P
}

// expression is a string's text, or the compact JSON of anything else.
type expression string

func (e *expression) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(e))
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, data)
	*e = expression(compact.String())
	return err
}

func (e expression) has(part string) bool { return strings.Contains(string(e), part) }

// target returns the resource that a Ref or an Fn::GetAtt names.
func (e expression) target() string {
	if !strings.HasPrefix(string(e), "{") {
		return ""
	}
	reference := decode[struct {
		Ref    string
		GetAtt [2]string `json:"Fn::GetAtt"`
	}]([]byte(e))
	return reference.Ref + reference.GetAtt[0]
}

// oneOrMany is a list, which IAM lets be a bare value.
type oneOrMany []expression

func (s *oneOrMany) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]expression)(s))
}

func decode[T any](data []byte) (value T) {
	must(json.Unmarshal(data, &value))
	return value
}

// all returns the resources of a type, such as "Lambda::Url", by logical id.
func all[P any](from template, kind string) map[string]resource[P] {
	found := map[string]resource[P]{}
	for id, r := range from.Resources {
		if r.Type == "AWS::"+kind {
			whole, err := json.Marshal(r)
			must(err)
			found[id] = decode[resource[P]](whole)
		}
	}
	return found
}

func only[P any](t *testing.T, from template, kind string) resource[P] {
	t.Helper()
	found := all[P](from, kind)
	for _, r := range found {
		if len(found) == 1 {
			return r
		}
	}
	t.Fatalf("there are %d of %s, want 1", len(found), kind)
	return resource[P]{}
}

func count(from template, kind string) int { return len(all[struct{}](from, kind)) }

// forEachDeployment runs a test on each deployment.
func forEachDeployment(t *testing.T, test func(*testing.T, deployment)) {
	t.Run("standard", func(t *testing.T) { test(t, standard) })
	t.Run("custom", func(t *testing.T) { test(t, custom) })
}
