package tomlfile_test

import (
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
)

func load(path, text string, environ ...string) (*config.Settings, error) {
	file, err := tomlfile.Parse(path, strings.ReplaceAll(text, "|", "\n"))
	if err != nil {
		return nil, err
	}
	settings, _, err := file.Load(tomlfile.Variables(environ))
	return settings, err
}

func TestTheTemplateSetsWhatItIsGivenAndShowsEveryOtherDefault(t *testing.T) {
	given := tomlfile.Values{"OPERATOR": "Zoë \"Z\" \\ \x1b#", config.DB: `C:\new\master.db`, "NETLIST_TOR_URL": ""}
	text, err := tomlfile.Template(given)
	if err != nil {
		t.Fatal(err)
	}
	file, err := tomlfile.Parse("", text)
	if err != nil || !maps.Equal(file.Values, given) {
		t.Errorf("it sets %q: %v", file.Values, err)
	}
	opened, err := tomlfile.Parse("", regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(text, "$1"))
	if err == nil {
		_, _, err = opened.Load(nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range config.All() {
		value, shown := opened.Values[s.Name]
		if _, set := given[s.Name]; shown == s.Secret || shown && !set && value != s.Default {
			t.Errorf("%s is shown (%t) as %q", s.Name, shown, value)
		}
	}
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	s, err := load("master.toml",
		"\ufeff# mine\r\n\r\n[Master]\r\n  DOMAIN = 'Master.Example.org. '\r\nDefault-Quota = 8 # more\r\n")
	if err != nil || s.DefaultQuota != 8 || s.PublicURL != "https://master.example.org" || s.Listen != ":443" {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestAVariableOverridesTheFileUnlessItIsEmpty(t *testing.T) {
	s, err := load("master.toml", `[master]|name = "File"|list_rate = 0|default_quota = 8|netlist_tor_url = "https://a.test"`,
		"MASTER_LIST_RATE=7", "MASTER_DEFAULT_QUOTA=", "MASTER_NETLIST_TOR_URL=", "MASTER_CONFIG=x")
	if err != nil || s.Name != "File" || s.ListRate != 7 || s.DefaultQuota != 8 || s.Netlist.TorURL != "" {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestAFilesPathsAreRelativeToItsFolderAndAVariablesAreNot(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	s, err := load(in("eu.toml"), `[master]|tls_cert = "a.pem"|tls_key = "b.pem"`, "MASTER_TLS_KEY=c.pem")
	if err != nil || s.TLSCert != in("a.pem") || s.TLSKey != "c.pem" || s.DB != in("master.db") || s.Key != in("master.key") {
		t.Errorf("%+v, %v", s, err)
	}
	s, err = load(in("eu.toml"), `[master]|db = "dynamodb:eu"|key = "eu.key"`)
	if err != nil || s.DB != "dynamodb:eu" || s.Key != in("eu.key") || string(s.Folder()) != in("eu-live.secrets") {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestABadFieldIsNamedWithItsFileAndItsCause(t *testing.T) {
	secret := strings.Repeat("ab", 32)
	for text, want := range map[string]string{
		`name = "x"`:                                               "name is outside the file's one table, [master]",
		`[stack]|region = "eu-west-1"`:                             "stack is outside",
		`[master]|quota = 3`:                                       "master.quota is not a setting",
		`[master]|default_quota = 0`:                               "master.default_quota must be at least 1",
		`[master]|backup_days = 36`:                                "master.backup_days must be at most 35",
		`[master]|name = "a"|NAME = "b"`:                           "given twice",
		`[master]|name = My Master`:                                "line 2",
		`[master]|key = "` + secret + `"`:                          "never the key itself",
		`[master]|discord_token = "` + secret + `"`:                "secret set DISCORD_TOKEN",
		`[master]|domain = "https://a.test"`:                       "master.domain must be a bare DNS name",
		`[master]|domain = "192.0.2.1"`:                            "master.domain must be a bare DNS name",
		`[master]|domain = "a.test"|public_url = "https://b.test"`: "master.public_url must be an https:// URL on",
		`[master]|domain = "a.test"|tls_cert = "c"|tls_key = "k"`:  "master.domain makes serve get its own",
		"\xff\xfe[\x00m\x00":                                       "UTF-16",
	} {
		_, err := load("eu.toml", text)
		if err == nil || !regexp.MustCompile(`(?s)^eu.toml: .*`+regexp.QuoteMeta(want)).MatchString(err.Error()) ||
			strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if _, err := load("eu.toml", `[master]|list_rate = 5`, "MASTER_LIST_RATE=0"); err == nil ||
		!strings.HasPrefix(err.Error(), "MASTER_LIST_RATE") {
		t.Errorf("a bad variable gave %v", err)
	}
}
