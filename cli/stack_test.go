package cli_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/cli"
	"github.com/opence-serverless/master/shared/config/ssm/ssmtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
)

// account is a stand-in for an AWS account in which the master "eu" is deployed.
type account struct {
	*ssmtest.Server
	t     *testing.T
	shell []string
}

func newAccount(t *testing.T) *account {
	a := &account{Server: ssmtest.New(), t: t}
	endpoint := dynamotest.Start(t, a.Before)
	dynamotest.Open(t, endpoint, time.Now)
	absent := filepath.Join(t.TempDir(), "absent")
	for _, pair := range append(dynamotest.Environ(endpoint), "AWS_CONFIG_FILE="+absent, "AWS_PROFILE=",
		"AWS_DEFAULT_REGION=") {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	t.Chdir(t.TempDir())
	settings, _ := json.Marshal([]string{"MASTER_DB=dynamodb:test-registry,test-live",
		"MASTER_PUBLIC_KEY=" + protocol.GenerateKey().Public().String(), "MASTER_REQUIRE_PROOF=false"})
	a.Set("/opence/eu/SETTINGS", string(settings))
	a.Set("/opence/eu/PUBLIC_URL", "https://master.example.org")
	return a
}

// want runs a command, checks its exit code and what it says, and returns the latter.
func (a *account) want(code int, says, stdin, command string) string {
	a.t.Helper()
	var out strings.Builder
	got := cli.Main(a.t.Context(), strings.Fields(command), a.shell, strings.NewReader(stdin), &out, &out)
	if got != code || !strings.Contains(out.String(), says) {
		a.t.Errorf("%s: exit %d, want %d and %q:\n%s", command, got, code, says, out.String())
	}
	return out.String()
}

func TestStackActsOnTheDeployedMasterWhateverTheShellSays(t *testing.T) {
	a := newAccount(t)
	a.shell = []string{"MASTER_DB=dynamodb:other", "MASTER_KEY=other.key", "MASTER_REQUIRE_PROOF=true"}
	key := protocol.GenerateKey().Public().String()
	a.want(0, "pending", "", "--stack eu add-application --display-name Anna --public-key "+key)
	a.want(0, "Anna", "", "list-applications --stack EU")
	a.want(0, "https://master.example.org/admin", "", "--stack eu login")
	if left, _ := filepath.Glob("*"); len(left) > 0 {
		t.Errorf("it left %v on this machine", left)
	}
	a.shell = []string{"MASTER_DB=dynamodb:restored,test-live"}
	a.want(1, "using the tables in MASTER_DB", "", "--stack eu list-applications")
}

func TestADecisionOnAStackUnderSudoNamesThePerson(t *testing.T) {
	a := newAccount(t)
	a.shell = []string{"SUDO_USER=wanda"}
	a.want(0, "blocked", "", "--stack eu discord block 80351110224678912")
	a.want(0, "wanda as ", "", "--stack eu audit")
}

func TestStackSaysWhyItFindsNoMaster(t *testing.T) {
	a := newAccount(t)
	a.want(1, `no master named "us" is deployed in us-east-1`, "", "--stack us list-publishers")
	a.want(2, "--stack must be", "", "--stack ../eu list-publishers")
	t.Setenv("AWS_REGION", "")
	a.want(2, "AWS_REGION", "", "--stack eu list-publishers")
}

func TestASecretIsStoredFromAFileAsPeopleSaveIt(t *testing.T) {
	const secret = "a-long-enough-prober-secret"
	a := newAccount(t)
	said := a.want(0, "stored PROBER_KEY", "\ufeff"+secret+"\r\n\r\n", "--stack eu secret set master_prober-key")
	said += a.want(0, "\"PROBER_KEY\",\n    \"stored\": true", "", "--stack eu secret list --json")
	said += a.want(2, "one line", "", "--stack eu secret set PROBER_KEY")
	said += a.want(2, "one line", secret+"\nmore", "--stack eu secret set PROBER_KEY")
	said += a.want(2, "MASTER_PROBER_KEY", "short", "--stack eu secret set PROBER_KEY")
	said += a.want(2, "must be one of", "", "--stack eu secret set "+secret)
	said += a.want(2, "must be one of", secret, "--stack eu secret set KEY")
	got := a.Get("/opence/eu/PROBER_KEY")
	if got != (ssmtest.Parameter{Type: "SecureString", Value: secret}) || strings.Contains(strings.ToLower(said), secret) {
		t.Errorf("stored %+v, and said:\n%s", got, said)
	}
	a.want(0, "removed", "", "--stack eu secret remove PROBER_KEY")
	if got := a.Get("/opence/eu/PROBER_KEY"); got.Value != "" {
		t.Errorf("%+v is still stored", got)
	}
}
