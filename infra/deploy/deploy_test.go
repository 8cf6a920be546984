package deploy_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/deploy/deploytest"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/protocol"
)

const (
	keyParameter       = "/opence/main/KEY"
	publicKeyParameter = "/opence/main/PUBLIC_KEY"
	originParameter    = "/opence/main/ORIGIN_SECRET"
)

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

func TestAnAccountHasTheRoleOfECSBeforeItsFirstCluster(t *testing.T) {
	a := newAccount(t, "")
	a.failDeploy = 1 // to show that the role is made before the CDK runs
	wantError(t, a.Deploy(t.Context()), "rolled back")
	if !a.HasECSRole {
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
	if len(a.discordCommands()) > 0 || !strings.Contains(a.output.String(), "--stack main discord setup") {
		t.Errorf("with no token it ran %q, and said:\n%s", a.discordCommands(), &a.output)
	}
	a.Set("/opence/main/DISCORD_TOKEN", "token")
	check(t, a.Deploy(t.Context()))
	if !slices.Equal(a.discordCommands(), []string{"--stack main discord setup --commands-only"}) {
		t.Errorf("it ran %q", a.discordCommands())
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

func TestEveryMissingPrerequisiteIsNamedBeforeAnythingIsMade(t *testing.T) {
	a := newAccount(t, "reserved_concurrency = 5\nwaf_rate = 600\ndomain = 'm.example.org'\nhosted_zone_id = 'Z1'")
	a.NoFunctionURLs, a.Concurrency, a.PinnedTo = true, 10, region
	wantError(t, a.Deploy(t.Context()),
		"stack.region", "stack.reserved_concurrency", "stack.waf_rate needs a stack in us-east-1", "stack.certificate_arn")
	a.PinnedTo = "us-east-2"
	wantError(t, a.Deploy(t.Context()), "limited to one region")
	a.SignedOut = true
	wantError(t, a.Deploy(t.Context()), "no AWS credentials")
	a.File.AlarmEmail = ""
	wantError(t, a.Deploy(t.Context()), "stack.alarm_email")
	if _, err := os.Stat(a.KeyFile); err == nil || len(a.TakeChanges()) > 0 || len(a.cdk) > 0 {
		t.Error("something was made")
	}
}

func TestTheDefaultsDeployOnAnAccountThatHasOneRegionAndBootstrapItOnce(t *testing.T) {
	a := newAccount(t, "")
	a.PinnedTo = region
	check(t, a.Deploy(t.Context()))
	changes := a.TakeChanges()
	check(t, a.Deploy(t.Context()))
	const deployAll = "deploy --all --require-approval never"
	if !slices.Equal(a.cdk, []string{"bootstrap aws://111111111111/" + region, deployAll, deployAll}) {
		t.Errorf("the CDK ran %q", a.cdk)
	}
	if again := a.TakeChanges(); !slices.Contains(changes, "pushed an image") || len(again) > 0 {
		t.Errorf("the first deployment did %q, and the second %q", changes, again)
	}
	a.wantSaid("$8 a month", "spent $10 in a day", "doctor's report", "https://sign-in")
	a.wantNotSaid("warning")
}

func TestNothingIsMadeUntilTheOperatorHasSeenTheBillAndAgreed(t *testing.T) {
	a := newAccount(t, "prober_task = false")
	a.OnFreePlan = true
	for _, answers := range []string{"", "\nperhaps\nNo\n"} {
		a.answer(answers)
		wantError(t, a.Deploy(t.Context()), "nothing was made")
	}
	a.wantSaid("$2 a month", "warning: this account is on the Free plan")
	if changes := a.TakeChanges(); len(changes) > 0 {
		t.Errorf("it did %q", changes)
	}
	a.answer("YES\r\n")
	check(t, a.Deploy(t.Context()))
	a.CDKFlags = []string{"--no-rollback"}
	check(t, a.Deploy(t.Context()))
	if last := a.cdk[len(a.cdk)-1]; last != "deploy --all --no-rollback" {
		t.Errorf("an upgrade ran %q, which must leave the CDK to ask about wider roles", last)
	}
}

func TestWhatCannotBeReadIsSaidAndStopsNothing(t *testing.T) {
	a := newAccount(t, "")
	a.Denied = []string{"freetier", "lambda", "budgets", "iam"}
	a.Stacks["us-east-1 opence-main-"+region+"-budget"] = &deploytest.Stack{Status: "CREATE_COMPLETE"}
	check(t, a.Deploy(t.Context()))
	a.wantSaid("which plan", "Lambda limits can't be read", "budget alert can't be set", "service-linked role")
	a.wantNotSaid("Deleting") // the old budget still watches the bill
}

func TestTheBudgetFollowsTheSettingsIgnoresCreditsAndAlertsOnItsForecastToo(t *testing.T) {
	a := newAccount(t, "")
	for _, want := range []struct {
		dollars int
		email   string
	}{{30, "ops@example.org"}, {5, "ops@example.org"}, {5, "new@example.org"}} {
		a.File.MonthlyBudget, a.File.AlarmEmail = want.dollars, want.email
		check(t, a.Deploy(t.Context()))
		got := a.Budgets["opence-main-"+region]
		alerts := fmt.Sprintf("[{{ACTUAL} [{%[1]s}]} {{FORECASTED} [{%[1]s}]}]", want.email)
		credits := got.Budget.CostTypes.IncludeCredit
		if got.Budget.BudgetLimit.Amount != fmt.Sprint(want.dollars) || credits == nil || *credits ||
			fmt.Sprint(got.NotificationsWithSubscribers) != alerts {
			t.Errorf("for %+v it is %+v", want, got)
		}
	}
	a.File.MonthlyBudget = 0
	check(t, a.Deploy(t.Context()))
	if len(a.Budgets) > 0 {
		t.Errorf("%v is left", a.Budgets)
	}
}

func TestDoctorWaitsForANewMasterAndItsFaultFailsTheDeploymentAfterTheLine(t *testing.T) {
	a := newAccount(t, "")
	a.failDoctor = 3
	check(t, a.Deploy(t.Context()))
	a.output.Reset()
	a.failDoctor = 1
	wantError(t, a.Deploy(t.Context()), "deployed, but doctor found a fault")
	a.wantSaid("https://d111.cloudfront.net ed25519:")

	a = newAccount(t, "domain = 'm.example.org'\ncertificate_arn = 'arn:aws:acm:us-east-1:123456789012:certificate/a'")
	a.failDoctor = 99
	check(t, a.Deploy(t.Context()))
	a.wantSaid("Point a CNAME record for m.example.org")
	a.wantNotSaid("Trying again")
}

func TestADeploymentLeavesAStoppedMasterOffAndSaysSo(t *testing.T) {
	a := newAccount(t, "")
	const off = `false,{"off_by":"hand"}`
	a.Set("/opence/main/"+string(ssm.Enabled), off)
	check(t, a.Deploy(t.Context()))
	a.wantSaid("turned off by hand", "turn-on")
	if got := a.Get("/opence/main/" + string(ssm.Enabled)).Value; got != off || len(a.commands) > 0 {
		t.Errorf("the switch is %s, and it ran %q", got, a.commands)
	}
}

func TestNoSignInLinkGoesIntoALogThatIsKept(t *testing.T) {
	a := newAccount(t, "")
	a.OutIsKept = true
	check(t, a.Deploy(t.Context()))
	a.wantSaid("--stack main login")
	a.wantNotSaid("https://sign-in")
}

func TestALostKeyFileIsRecoveredAndAnotherIsNeverReplaced(t *testing.T) {
	a := newAccount(t, "")
	wantError(t, a.RecoverKey(t.Context()), "has no "+keyParameter)
	check(t, a.Deploy(t.Context()))
	check(t, os.Remove(a.KeyFile))
	check(t, a.RecoverKey(t.Context()))
	key, err := config.ReadKeyFile(a.KeyFile)
	if err != nil || key.KeyFile() != a.Get(keyParameter).Value {
		t.Errorf("the file is not the stored key: %v", err)
	}
	check(t, os.WriteFile(a.KeyFile, []byte(protocol.GenerateKey().KeyFile()), 0o600))
	wantError(t, a.RecoverKey(t.Context()), "move the file away")
}
