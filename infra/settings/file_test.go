package settings_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
)

func parse(t *testing.T, content string) *settings.File {
	t.Helper()
	file, err := settings.Parse(content)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestTheTemplateSetsNothingAndShowsEachDefault(t *testing.T) {
	empty, template := parse(t, ""), parse(t, settings.Template())
	if template.Stack != empty.Stack || len(template.Environ) > 0 {
		t.Errorf("the template sets %+v and %q", template.Stack, template.Environ)
	}
	opened := parse(t, regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(settings.Template(), "$1"))
	if opened.Stack != empty.Stack {
		t.Errorf("it shows %+v", opened.Stack)
	}
	for _, s := range config.All() {
		if shown := slices.Contains(opened.Environ, s.Name.Variable()+"="+s.Default); shown == (s.Secret || s.Local) {
			t.Errorf("%s is shown with its default: %v", s.Name, shown)
		}
	}
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	clean := parse(t, `
[stack]
name = "eu"
region = "eu-west-1"
domain = "master.example.org"
hosted_zone_id = "Z01AB"
[master]
default_quota = "8"
discord_admin_roles = "1234567890123456789,2"
probe = "false"`)
	saved := parse(t, "\ufeff"+strings.ReplaceAll(`# mine

[Stack]
  Name = "EU "
REGION = "EU-West-1" # Ireland
domain = "Master.Example.org."
hosted_zone_id = "/hostedzone/Z01AB"

[MASTER]
MASTER_PROBE = false
default-quota = 8
Discord_Admin_Roles = [
  1234567890123456789,
  "2",
]

`, "\n", "\r\n"))
	if saved.Stack != clean.Stack || !slices.Equal(saved.Environ, clean.Environ) || saved.HasProberTask() {
		t.Errorf("got %+v, %q", saved.Stack, saved.Environ)
	}
}

func TestABadFieldIsNamedWithItsCause(t *testing.T) {
	const certificate = "arn:aws:acm:eu-west-1:123456789012:certificate/ab-12"
	for content, want := range map[string]string{
		`[stack]|name = "my master"`:                             "stack.name must be",
		`[stack]|region = "Ireland"`:                             "stack.region must be",
		`[stack]|alarm_email = "A <a@example.org>"`:              "stack.alarm_email must be",
		`[stack]|domain = "https://m.example.org"`:               "stack.domain must be a bare name",
		`[stack]|domain = "m.example.org"`:                       "stack.domain needs",
		`[stack]|hosted_zone_id = "example.org"`:                 "stack.hosted_zone_id must be",
		`[stack]|certificate_arn = "` + certificate + `"`:        "in us-east-1",
		`[stack]|waf_rate = 5`:                                   "stack.waf_rate must be",
		`[stack]|max_writes = -1`:                                "stack.max_writes must be",
		`[stack]|prober_task = "no"`:                             "stack.prober_task",
		`[stack]|regoin = "eu-west-1"`:                           "stack.regoin is not a setting",
		`[stack]|name = "a"|Name = "b"`:                          "stack.name is given twice",
		`[stack]|region = eu-west-1`:                             "line 2",
		`region = "eu-west-1"`:                                   "region is outside",
		`master = 3`:                                             "master",
		`[master]|region = "eu-west-1"`:                          "master.region belongs under [stack]",
		`[master]|quota = 3`:                                     "master.quota is not a setting",
		`[master]|default_quota = 0|list_rate = "x"`:             "master.list_rate must be a whole number",
		`[master]|probe = true|MASTER_PROBE = false`:             "is given twice",
		`[master]|name = {a = 1}`:                                "master.name",
		`[master]|name = "{{resolve:ssm:x}}"`:                    "master.name must not hold",
		`[master]|db = "master.db"`:                              "master.db does not apply",
		`[master]|discord_token = "hunter2"`:                     "secret set DISCORD_TOKEN",
		`[master]|key = "hunter2"`:                               "master.key is a secret",
		`[master]|regions = "` + strings.Repeat(" ,", 2e3) + `"`: "master.regions is too long",
		"\xff\xfe[\x00s\x00":                                     "UTF-16",
	} {
		_, err := settings.Parse(strings.ReplaceAll(content, "|", "\n"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60s: got %v, want %q", content, err, want)
		}
	}
}

func TestPeersInAFileOfThisMachineAreCarriedToAWS(t *testing.T) {
	line := "https://peer.example.org " + protocol.GenerateKey().Public().String()
	path := filepath.Join(t.TempDir(), "masters.txt")
	if err := os.WriteFile(path, []byte("# peers\r\n"+line+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := parse(t, "[master]\npeers = '"+path+"'").Environ; !slices.Equal(got, []string{"MASTER_PEERS=" + line}) {
		t.Errorf("got %q", got)
	}
}

func TestASecondRegionIsNeededOnlyForAGlobalPart(t *testing.T) {
	const domain = "monthly_budget = 0\ndomain = 'm.example.org'\n"
	for fields, want := range map[string][]string{
		domain + "certificate_arn = 'arn:aws:acm:us-east-1:123456789012:certificate/ab-12'": {"eu-west-1"},
		domain + "hosted_zone_id = 'Z1'":     {"eu-west-1", "us-east-1"},
		"monthly_budget = 0\nwaf_rate = 600": {"eu-west-1", "us-east-1"},
		"monthly_budget = 30":                {"eu-west-1"},
	} {
		if got := parse(t, "[stack]\nregion = 'eu-west-1'\n"+fields).Regions(); !slices.Equal(got, want) {
			t.Errorf("with %q: %v", fields, got)
		}
	}
}

func FuzzAFileThatIsTakenLoadsOnLambda(f *testing.F) {
	f.Add(settings.Template())
	f.Add("[master]\nname = '''a\r\nb'''\nregions = ['eu', 1.5]")
	f.Add("[stack]\nname = 'x'\n[master]\nlist_rate = 0x10")
	f.Fuzz(func(t *testing.T, content string) {
		file, err := settings.Parse(strings.ReplaceAll(content, "/", "")) // so that peers names no file elsewhere
		if err != nil {
			return
		}
		if _, unknown, err := config.Load(file.Environ); err != nil || len(unknown) > 0 {
			t.Errorf("%q: %v %v", file.Environ, err, unknown)
		}
	})
}

func TestADraftTakesAFieldAndKeepsTheRestAsItWasSaved(t *testing.T) {
	const region = `region = "eu-west-1"`
	for before, want := range map[string]string{
		"\ufeff[Stack] # mine\r\nname = 'x'\r\n":        "\ufeff[Stack] # mine\r\n" + region + "\r\nname = 'x'\r\n",
		"[stack]\n#region = ''\n REGION = ''\n":         "[stack]\n#region = ''\n" + region + "\n",
		"[stack]\n# Why.\n#region = ''\n":               "[stack]\n# Why.\n" + region + "\n",
		"[stack]\n[master]\n#region = ''\nregions = ''": "[stack]\n" + region + "\n[master]\n#region = ''\nregions = ''",
		"[master]": "[master]\n[stack]\n" + region + "\n",
	} {
		got := string(settings.Draft(before).With("stack", "region", "eu-west-1"))
		if got != want || !parse(t, got).RegionGiven || parse(t, before).RegionGiven {
			t.Errorf("%q became %q", before, got)
		}
	}
}
