//go:build full

// Package deployment runs make deploy to its end, with the real CDK, against a stand-in
// for AWS. Once the stand-in has the templates, the rehearsal runs the master that they describe.
package deployment

import (
	"bytes"
	"debug/elf"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/infra/deploy/deploytest"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
	"github.com/opence-serverless/master/tests/rehearsal/account"
	"github.com/opence-serverless/master/tests/tools"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// region is one that AWS's newer accounts are limited to, and whose CloudFormation has no budgets.
const region = "eu-north-1"

const dataStack, serviceStack = "opence-main-data", "opence-main-service"

// operator has a folder for the settings, an AWS profile, and an empty account.
type operator struct {
	*testing.T
	aws    *deploytest.Account
	master *rehearsal.Stack
	folder string
	// failing is the stack that CloudFormation fails to make.
	failing   string
	templates rehearsal.Templates
}

func newOperator(t *testing.T) *operator {
	if _, err := os.Stat(filepath.Join(tools.Root(t), "infra/node_modules/.bin/cdk")); err != nil {
		t.Fatal("the CDK is not installed: run .ci/install")
	}
	o := &operator{
		T: t, master: rehearsal.New(t), aws: deploytest.New(t), folder: t.TempDir(), templates: rehearsal.Templates{},
	}
	o.aws.PinnedTo, o.aws.Parameters, o.aws.Apply = region, o.master.Account().Parameters, o.apply
	o.aws.Storage = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Whichever role the CDK has taken, and in the only region that the rehearsal knows.
		service := strings.Split(r.Header.Get("Authorization"), "/")[3]
		r.Header.Set("Authorization", "Credential="+account.Operator+"/0/"+account.Region+"/"+service+"/")
		o.master.Account().ServeHTTP(w, r)
	})
	o.write("aws-config", "[default]\nregion = "+region+"\naws_access_key_id = "+account.Operator+
		"\naws_secret_access_key = unchecked\n")
	return o
}

func (o *operator) path(name string) string { return filepath.Join(o.folder, name) }

func (o *operator) check(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *operator) write(name, text string) { o.check(os.WriteFile(o.path(name), []byte(text), 0o600)) }

// apply starts the rehearsal once both stacks are there. The rehearsal knows only its own region.
func (o *operator) apply(stack string, template []byte) error {
	if stack == o.failing {
		return errors.New("the account must be verified")
	}
	o.templates[stack] = bytes.ReplaceAll(template, []byte(region), []byte(account.Region))
	if stack == serviceStack {
		o.master.Start(o.templates, nil)
	}
	return nil
}

// deploy runs make deploy, and checks how it ends and what it says. The stand-in is the
// proxy too, so a call to any other host fails the test.
func (o *operator) deploy(succeeds bool, says ...string) string {
	o.Helper()
	ours := regexp.MustCompile(`(?i)^(AWS_|CDK_|MASTER_|MAKE|CI=|\w+_PROXY=)`)
	cmd := exec.CommandContext(o.Context(), "make", "deploy", "SETTINGS="+o.path("settings.toml"))
	cmd.Dir, cmd.Env = tools.Root(o), append(slices.DeleteFunc(os.Environ(), ours.MatchString),
		"AWS_ENDPOINT_URL="+o.aws.URL, "HTTP_PROXY="+o.aws.URL, "HTTPS_PROXY="+o.aws.URL, "NO_PROXY=127.0.0.1",
		"AWS_CONFIG_FILE="+o.path("aws-config"), "AWS_SHARED_CREDENTIALS_FILE="+o.path("absent"),
		"AWS_EC2_METADATA_DISABLED=true", "GOPROXY=off", o.master.TrustEnv,
		"CDK_DISABLE_CLI_TELEMETRY=true", "CDK_HOME="+o.path("cdk"), "CDK_OUTDIR="+o.path("cdk.out"),
		"CDK_DOCKER="+o.path("absent"), "VERSION=deployment-test")
	output, err := cmd.CombinedOutput()
	o.Logf("make deploy ended with %v:\n%s", err, output)
	if (err == nil) != succeeds {
		o.Fatalf("it should have succeeded: %t", succeeds)
	}
	for _, text := range says {
		if !bytes.Contains(output, []byte(text)) {
			o.Errorf("it did not say %q", text)
		}
	}
	return string(output)
}

func (o *operator) wantStatus(stack, want string) {
	o.Helper()
	if got := o.aws.Stacks[region+" "+stack]; got == nil || got.Status != want {
		o.Fatalf("%s is not in %s", stack, want)
	}
}

// signIn follows the link as a browser does, and presses the page's button.
func (o *operator) signIn(link string) {
	o.Helper()
	browser := htmltest.NewBrowser(o.T, o.master.HTTP.Transport)
	browser.FormHeader = http.Header{"Origin": {o.master.URL}}
	browser.Open(link).Submit("login").Want(http.StatusOK, "Needs attention")
}

func TestMakeDeployGoesFromAnEmptyAccountToAMasterAndCanAlwaysBeRunAgain(t *testing.T) {
	o := newOperator(t)
	o.deploy(false, "settings.toml is missing", "alarm_email")
	o.write("settings.toml", "[stack]\nalarm_email = 'ops@example.org'\n")

	for _, stack := range []string{dataStack, serviceStack} {
		o.failing = stack
		o.deploy(false, "must be verified", "safe to run this again")
		o.wantStatus(stack, "ROLLBACK_COMPLETE")
	}
	key, err := config.ReadKeyFile(o.path("main.key"))
	o.check(err)

	// So that neither the CDK nor doctor waits for the compiler.
	for _, main := range []string{
		assets.ProberMain, assets.Main(routes.List), assets.Main(routes.Me), assets.Main(routes.Publish),
	} {
		blackbox.Build(t, main)
	}
	o.failing = ""
	line := o.master.URL + " " + key.Public().String()
	said := o.deploy(true, "a month", "100 Lambda instances are reserved", "signature", "masters.txt:\n\n    "+line)
	o.wantStatus(serviceStack, "CREATE_COMPLETE")
	if !o.aws.Stacks[region+" "+dataStack].Protected || len(o.aws.Budgets) != 1 || strings.Contains(said, "warning: ") {
		t.Error("the registry's stack is not protected, there is no budget, or it warned")
	}
	o.signIn(regexp.MustCompile(`https://\S+/admin\S+`).FindString(said))

	prober, err := elf.Open(filepath.Join(string(assets.In(o.path("cdk.out"))), "prober"))
	o.check(err)
	defer prober.Close()
	if prober.Machine != elf.EM_AARCH64 || prober.Section(".interp") != nil {
		t.Errorf("the image's prober is for %s, or needs a loader", prober.Machine)
	}

	o.aws.TakeChanges()
	o.deploy(true, serviceStack+" (no changes)", line)
	if changes := o.aws.TakeChanges(); len(changes) > 0 {
		t.Errorf("deploying again did %q", changes)
	}
}
