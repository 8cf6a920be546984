package deploy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/deploy"
	"github.com/opence-serverless/master/infra/settings"
)

func TestTheAnswersBecomeTheSettingsFileAndABadOneIsAskedAgain(t *testing.T) {
	const certificate = "arn:aws:acm:us-east-1:123456789012:certificate/ab-12"
	for _, c := range []struct{ profile, answers, says, want string }{
		{region, "ops@example.org||||", "Wrote", "eu-west-1 ops@example.org    []"},
		{
			"", `|Ireland|EU-North-1||ops| ops@example.org |The "EU" \ Master|us@example.org|m.example.org|Z01|`,
			"stack.region must be",
			`eu-north-1 ops@example.org m.example.org Z01  [MASTER_CONTACT=us@example.org MASTER_NAME=The "EU" \ Master]`,
		},
		{
			region, "ops@example.org|||https://m.example.org|Z01|m.example.org|" + certificate + "|",
			"stack.domain must be a bare name", "eu-west-1 ops@example.org m.example.org  " + certificate + " []",
		},
	} {
		var said strings.Builder
		path := filepath.Join(t.TempDir(), "settings.toml")
		typed := strings.NewReader(strings.ReplaceAll(c.answers, "|", "\r\n"))
		check(t, deploy.CreateSettings(path, c.profile, deploy.NewTerminal(typed, &said)))
		f, err := settings.Load(path)
		check(t, err)
		got := fmt.Sprintf("%s %s %s %s %s %s", f.Region, f.AlarmEmail, f.Domain, f.HostedZoneID, f.CertificateARN, f.Environ)
		if got != c.want || f.Name != "main" || !strings.Contains(said.String(), c.says) {
			t.Errorf("%q gave %q, after:\n%s", c.answers, got, &said)
		}
	}
}

func TestWithoutAllTheAnswersNoFileIsWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.toml")
	wantError(t, deploy.CreateSettings(path, region, nil), "no terminal", "alarm_email")
	cutShort := deploy.NewTerminal(strings.NewReader("ops@example.org\n"), t.Output())
	wantError(t, deploy.CreateSettings(path, region, cutShort), "was not written")
	if _, err := os.Stat(path); err == nil {
		t.Error("it was")
	}
}

func TestAFileWithNoRegionGetsTheProfilesUnlessItsMasterIsAlreadyInUSEast1(t *testing.T) {
	for name, c := range map[string]struct {
		text, profile, pinnedTo string
		deployed                bool
		want                    string
	}{
		"a new master":                {"[stack]\n", region, "", false, region},
		"an account with one region":  {"[stack]\n", region, region, false, region},
		"one from the first release":  {"[stack]\n", region, "", true, "us-east-1"},
		"a profile with no region":    {"[stack]\n", "", "", false, "us-east-1"},
		"a file that names its place": {"[stack]\nregion = 'us-east-2'", region, "", true, "us-east-2"},
	} {
		a := newUnsettledAccount(t, c.text)
		a.AWS.Region, a.PinnedTo = c.profile, c.pinnedTo
		if c.deployed {
			a.Set(publicKeyParameter, "ed25519:…")
		}
		check(t, a.SettleRegion(t.Context()))
		saved, err := settings.Load(a.SettingsFile)
		check(t, err)
		if !saved.RegionGiven || saved.Region != c.want || a.File.Region != c.want || a.AWS.Region != c.want {
			t.Errorf("%s: the file has %s, and the deployment %s", name, saved.Region, a.AWS.Region)
		}
	}
}

func TestAFileThatCannotTakeARegionIsLeftAsItWas(t *testing.T) {
	const text = "stack = { name = 'eu' }\n"
	a := newUnsettledAccount(t, text)
	wantError(t, a.SettleRegion(t.Context()), `set region = "eu-west-1"`)
	if saved, err := os.ReadFile(a.SettingsFile); err != nil || string(saved) != text {
		t.Errorf("it is now %q: %v", saved, err)
	}
}

func TestTheRegionIsWrittenThroughALinkAndTheFileKeepsItsMode(t *testing.T) {
	a, kept := newUnsettledAccount(t, "[stack]\n"), filepath.Join(t.TempDir(), "kept.toml")
	check(t, errors.Join(os.Rename(a.SettingsFile, kept), os.Chmod(kept, 0o640), os.Symlink(kept, a.SettingsFile)))
	a.AWS.Region = region
	check(t, a.SettleRegion(t.Context()))
	saved, err := settings.Load(kept)
	check(t, err)
	info, err := os.Stat(a.SettingsFile)
	check(t, err)
	if saved.Region != region || info.Mode().Perm() != 0o640 {
		t.Errorf("the link's target has the region %s, and the mode is %v", saved.Region, info.Mode())
	}
}
