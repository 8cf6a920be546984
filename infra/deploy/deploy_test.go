package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/opence-serverless/master/infra/deploy"
	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm/ssmtest"
	"github.com/opence-serverless/master/shared/protocol"
)

const (
	keyParameter       = "/opence/main/KEY"
	publicKeyParameter = "/opence/main/PUBLIC_KEY"
	originParameter    = "/opence/main/ORIGIN_SECRET"
	bootstrapParameter = "/cdk-bootstrap/hnb659fds/version"
)

// account stands in for AWS and for the tools. It starts as bootstrapped and otherwise empty.
type account struct {
	*ssmtest.Server
	*deploy.Deployment
	output strings.Builder

	signedOut, noDocker, noFunctionURLs, hasECSRole bool
	stacks                                          map[string]stackState
	concurrency                                     int
	failDeploy                                      int      // the number of the cdk deploy that fails
	deployedWith                                    []string // the origin secrets that each cdk deploy found
	commands                                        []string
}

func newAccount(t *testing.T, more string) *account {
	file, err := settings.Parse("[stack]\nalarm_email = 'ops@example.org'\n" + more)
	check(t, err)
	a := &account{Server: ssmtest.New(), concurrency: 1000, stacks: map[string]stackState{}}
	a.Set(bootstrapParameter, "30")
	server := httptest.NewServer(a.Before(http.HandlerFunc(a.answer)))
	t.Cleanup(server.Close)
	// A request's signature is what says its region.
	credentials := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
	})
	a.Deployment = &deploy.Deployment{
		File: file, Tools: a, KeyFile: filepath.Join(t.TempDir(), "main.key"), Out: &a.output,
		AWS: aws.Config{Region: file.Region, BaseEndpoint: &server.URL, Credentials: credentials},
	}
	return a
}

func (a *account) answer(w http.ResponseWriter, r *http.Request) {
	switch {
	case a.signedOut:
		writeError(w, http.StatusForbidden, "InvalidClientTokenId", "")
	case strings.Contains(r.URL.Path, "account-settings"):
		fmt.Fprintf(w, `{"AccountLimit":{"ConcurrentExecutions":%d}}`, a.concurrency)
	case r.FormValue("AWSServiceName") == "ecs.amazonaws.com" && a.hasECSRole:
		writeError(w, http.StatusBadRequest, "InvalidInput", "")
	case r.FormValue("AWSServiceName") == "ecs.amazonaws.com":
		a.hasECSRole = true
		writeResult(w, "CreateServiceLinkedRole", "")
	case r.FormValue("Action") != "GetCallerIdentity":
		a.cloudFormation(w, r)
	default:
		writeResult(w, "GetCallerIdentity", "<Account>123456789012</Account>")
	}
}

func writeResult(w http.ResponseWriter, action, result string) {
	fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", action, result)
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>", code, message)
}

func (a *account) Docker(context.Context) error {
	if a.noDocker {
		return errors.New("no engine")
	}
	return nil
}

func (a *account) CDK(context.Context, ...string) error {
	a.deployedWith = append(a.deployedWith, a.Get(originParameter).Value)
	// CloudFormation reads these two, and only as plain strings.
	if len(a.deployedWith) == a.failDeploy ||
		a.Get(originParameter).Type != "String" || a.Get(publicKeyParameter).Type != "String" {
		return errors.New("rolled back")
	}
	a.Set("/opence/main/PUBLIC_URL", "https://d111.cloudfront.net")
	return nil
}

func (a *account) Master(_ context.Context, args ...string) error {
	a.commands = append(a.commands, strings.Join(args, " "))
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, causes ...string) {
	t.Helper()
	for _, cause := range causes {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

func TestAFirstDeploymentMakesTheKeyAsksForABackupAndPrintsTheLine(t *testing.T) {
	a := newAccount(t, "")
	check(t, a.Deploy(t.Context()))
	key, err := config.ReadKeyFile(a.KeyFile)
	check(t, err)
	stored := a.Get(keyParameter)
	if stored.Type != "SecureString" || stored.Value != key.KeyFile() ||
		a.Get(publicKeyParameter).Value != key.Public().String() {
		t.Errorf("the stored key is a %s, or not the file's", stored.Type)
	}
	output, lines := a.output.String(), strings.Fields(key.KeyFile())
	if !strings.Contains(output, "Back up "+a.KeyFile) ||
		!strings.Contains(output, "https://d111.cloudfront.net "+key.Public().String()) ||
		strings.Contains(output, lines[len(lines)-1]) || strings.Contains(output, a.deployedWith[0]) {
		t.Errorf("it said:\n%s", output)
	}
}

func TestDeployingAgainKeepsTheKeyAndTheOriginSecretEvenFromAnotherMachine(t *testing.T) {
	a := newAccount(t, "")
	a.failDeploy = 1
	wantError(t, a.Deploy(t.Context()), "safe to run this again")
	key := a.Get(keyParameter)
	check(t, a.Deploy(t.Context()))
	check(t, os.Remove(a.KeyFile))
	check(t, a.Deploy(t.Context()))
	if _, err := os.Stat(a.KeyFile); a.Get(keyParameter) != key || len(slices.Compact(a.deployedWith)) != 1 || err == nil {
		t.Error("a key or a secret was made again")
	}
}

func TestAKeyFileFromAnEarlierMasterIsAdoptedButNeverReplacesAStoredKey(t *testing.T) {
	a, earlier := newAccount(t, ""), protocol.GenerateKey()
	check(t, os.WriteFile(a.KeyFile, []byte(strings.ReplaceAll(earlier.KeyFile(), "\n", "\r\n")), 0o600))
	check(t, a.Deploy(t.Context()))
	for content, cause := range map[string]string{
		protocol.GenerateKey().KeyFile(): "never replaced",
		"cut off":                        "not 64 hex digits",
	} {
		check(t, os.WriteFile(a.KeyFile, []byte(content), 0o600))
		wantError(t, a.Deploy(t.Context()), a.KeyFile, cause)
	}
	if a.Get(keyParameter).Value != earlier.KeyFile() || len(a.deployedWith) != 1 {
		t.Error("the earlier master's key is not the stored one")
	}
}

func TestALostKeyIsRestoredFromItsBackupAndNeverMadeAnew(t *testing.T) {
	a, pinned := newAccount(t, ""), protocol.GenerateKey()
	a.Set(publicKeyParameter, pinned.Public().String())
	wantError(t, a.Deploy(t.Context()), "restore your backup")
	check(t, config.WriteKeyFile(a.KeyFile, protocol.GenerateKey()))
	wantError(t, a.Deploy(t.Context()), "players know this master as "+pinned.Public().String())
	check(t, os.WriteFile(a.KeyFile, []byte(pinned.KeyFile()), 0o600))
	check(t, a.Deploy(t.Context()))
	if a.Get(keyParameter).Value != pinned.KeyFile() {
		t.Error("the backup was not stored")
	}
}

func TestEveryMissingPrerequisiteIsNamedBeforeAnythingIsMade(t *testing.T) {
	a := newAccount(t, "reserved_concurrency = 5\nregion = 'eu-west-1'\nwaf_rate = 600")
	a.Set(bootstrapParameter, "")
	a.noDocker, a.noFunctionURLs, a.concurrency = true, true, 10
	wantError(t, a.Deploy(t.Context()),
		"bootstrapped in eu-west-1", "bootstrapped in us-east-1", "Docker", "stack.region", "stack.reserved_concurrency")
	a.signedOut = true
	wantError(t, a.Deploy(t.Context()), "credentials")
	a.File.AlarmEmail = ""
	wantError(t, a.Deploy(t.Context()), "stack.alarm_email")
	if _, err := os.Stat(a.KeyFile); err == nil || a.Get(keyParameter).Value != "" || len(a.deployedWith) > 0 {
		t.Error("something was made")
	}
}

func TestANewAccountWithNoDockerCanDeployWithoutTheTask(t *testing.T) {
	a := newAccount(t, "prober_task = false")
	a.noDocker, a.concurrency = true, 10
	check(t, a.Deploy(t.Context()))
	output := a.output.String()
	if !strings.Contains(output, "only 10 Lambda instances") || !strings.Contains(output, "remote prober") {
		t.Errorf("it said:\n%s", output)
	}
}

func TestAnAccountHasTheRoleOfECSBeforeItsFirstCluster(t *testing.T) {
	a := newAccount(t, "")
	a.failDeploy = 1 // to show that the role is made before the CDK runs
	wantError(t, a.Deploy(t.Context()), "rolled back")
	if !a.hasECSRole {
		t.Error("the role was not made")
	}
	check(t, a.Deploy(t.Context()))
	if strings.Contains(a.output.String(), "warning") {
		t.Errorf("it said:\n%s", &a.output)
	}
}

func TestDiscordsCommandsAreKeptCurrentOnceTheBotIsSetUp(t *testing.T) {
	a := newAccount(t, "[master]\ndiscord_guild = 1\ndiscord_channel = 2")
	check(t, a.Deploy(t.Context()))
	if len(a.commands) > 0 || !strings.Contains(a.output.String(), "--stack main discord setup") {
		t.Errorf("with no token it ran %q, and said:\n%s", a.commands, &a.output)
	}
	a.Set("/opence/main/DISCORD_TOKEN", "token")
	check(t, a.Deploy(t.Context()))
	if !slices.Equal(a.commands, []string{"--stack main discord setup --commands-only"}) {
		t.Errorf("it ran %q", a.commands)
	}
}

func TestARotationAlwaysAcceptsWhatCloudFrontSendsAndEndsWithoutTheOldSecret(t *testing.T) {
	for _, failing := range []int{0, 2, 3} {
		a := newAccount(t, "")
		wantError(t, a.RotateOriginSecret(t.Context()), "run make deploy")
		check(t, a.Deploy(t.Context()))
		a.failDeploy = failing
		if failing > 0 {
			wantError(t, a.RotateOriginSecret(t.Context()), "rolled back")
		}
		check(t, a.RotateOriginSecret(t.Context()))

		sending := a.deployedWith[0]
		for i, secrets := range a.deployedWith {
			accepted := strings.Split(secrets, ",")
			if !slices.Contains(accepted, sending) || len(accepted) > 2 {
				t.Errorf("deployment %d of %q refuses %s", i+1, a.deployedWith, sending)
			}
			if i+1 != failing {
				sending = accepted[0]
			}
		}
		if last := a.deployedWith[len(a.deployedWith)-1]; last != sending || last == a.deployedWith[0] {
			t.Errorf("it ended with %q", a.deployedWith)
		}
	}
}
