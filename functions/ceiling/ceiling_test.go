package ceiling

import (
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/config/ssm/ssmtest"
	"github.com/opence-serverless/master/shared/distribution"
	"github.com/opence-serverless/master/shared/distribution/distributiontest"
)

const resources = `{"distribution":"E1","topic":"alarms","daily_cap":10,"stopped":false,
	"functions":[{"name":"list","mb":512}],"tables":["scratch"]}`

// account is a master in eu-west-1 with a cap of $10, at noon.
type account struct {
	*distributiontest.Server
	t          *testing.T
	parameters *ssmtest.Server
	job        *Job
	now        time.Time
	// before sees each call first, and returns false to refuse it.
	before      func(service string, r *http.Request) bool
	metricCalls int
}

func newAccount(t *testing.T) *account {
	a := &account{
		Server: distributiontest.New(), t: t, parameters: ssmtest.New(), now: time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, service := distributiontest.Scope(r)
		if service == "monitoring" {
			a.metricCalls++
		}
		if a.before != nil && !a.before(service, r) {
			http.Error(w, "denied", http.StatusForbidden)
			return
		}
		a.parameters.Before(a.Server).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	config := aws.Config{
		Region: "eu-west-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("a", "b", ""),
	}
	a.parameters.Set("/opence/eu/RESOURCES", resources)
	a.job = &Job{
		Stack: "eu", Vault: ssm.New(awsssm.NewFromConfig(config), "eu"), AWS: config, Now: func() time.Time { return a.now },
	}
	return a
}

// spend records requests at the edge, which cost a dollar a million, and lets five minutes pass.
func (a *account) spend(dollars float64) {
	a.Record(distributiontest.EdgeMetric("E1", "Requests"), distributiontest.Point{Time: a.now, Sum: dollars * 1e6})
	a.now = a.now.Add(5 * time.Minute)
}

// run runs the job, and checks the distribution, what a deployment would read, and the one mail, if any.
func (a *account) run(enabled bool, mailSays ...string) {
	a.t.Helper()
	if err := a.job.Run(a.t.Context()); err != nil {
		a.t.Fatal(err)
	}
	stored := a.parameters.Get("/opence/eu/ENABLED")
	if a.Enabled() != enabled || strings.HasPrefix(stored.Value, "false,") == enabled || stored.Type == "SecureString" {
		a.t.Fatalf("enabled is %v, and the parameter %+v", a.Enabled(), stored)
	}
	mail := a.TakeMail()
	if len(mail) != min(1, len(mailSays)) {
		a.t.Fatalf("the mail is %+v, want one that says %q", mail, mailSays)
	}
	for _, text := range mailSays {
		if mail[0].Topic != "alarms" || !strings.Contains(mail[0].Message, text) {
			a.t.Errorf("the mail lacks %q: %+v", text, mail[0])
		}
	}
}

func (a *account) byHand(on bool) {
	a.t.Helper()
	edge, err := distribution.Open(a.t.Context(), a.job.Vault, a.job.AWS)
	if err == nil && on {
		err = edge.TurnOn(a.t.Context(), a.now)
	} else if err == nil {
		err = edge.TurnOff(a.t.Context(), a.now)
	}
	if err != nil {
		a.t.Error(err)
	}
}

func TestItWarnsAtHalfTurnsOffAtTheCapAndComesBackTheNextDay(t *testing.T) {
	a := newAccount(t)
	for range 2 {
		a.spend(4.99)
		a.run(true)
		a.spend(0.02)
		a.run(true, "$5.01", "$10.00", "AWS_REGION=eu-west-1 opence-master --stack eu turn-off")
		a.spend(4.98)
		a.run(true)
		a.spend(0.02)
		a.run(false, "$10.01", "daily_cap", "AWS_REGION=eu-west-1 opence-master --stack eu turn-on")
		a.now = a.now.Truncate(24 * time.Hour).Add(24*time.Hour - time.Second)
		a.run(false)
		a.now = a.now.Add(time.Second)
		a.run(true, "on again")
	}
}

func TestTurningItOnByHandAllowsOneMoreCap(t *testing.T) {
	a := newAccount(t)
	a.spend(11)
	a.run(false, "$11.00")
	a.byHand(true)
	a.run(true)
	a.spend(6)
	a.run(true, "$6.00")
	a.byHand(true) // it is on already, so this forgets nothing
	a.spend(4.5)
	a.run(false, "$10.50")
}

func TestWhatWasTurnedOffByHandStaysOff(t *testing.T) {
	a := newAccount(t)
	a.spend(11)
	a.run(false, "$11.00")
	a.byHand(false)
	a.now = a.now.Add(72 * time.Hour)
	a.run(false)
	a.SetEnabled(true) // as a deployment that is rolled back may
	a.run(false, "by hand", "turn-on")
	a.byHand(true)
	a.run(true)
}

func TestItNeverTurnsOnWhatTheConsoleOrTheSettingsTurnedOff(t *testing.T) {
	a := newAccount(t)
	a.SetEnabled(false)
	if err := a.job.Run(t.Context()); err != nil || a.Enabled() {
		t.Errorf("after the console: %v, and enabled is %v", err, a.Enabled())
	}
	a.spend(11)
	a.run(false, "$11.00")
	a.parameters.Set("/opence/eu/RESOURCES", strings.Replace(resources, `"stopped":false`, `"stopped":true`, 1))
	a.now = a.now.Add(24 * time.Hour)
	a.run(false)
}

func TestTheNextRunFinishesATripThatFailed(t *testing.T) {
	for failing, offAtOnce := range map[string]bool{"cloudfront": false, "sns": true, "PutParameter": true} {
		t.Run(failing, func(t *testing.T) {
			a := newAccount(t)
			a.spend(11)
			a.before = func(service string, r *http.Request) bool {
				return service != failing && !strings.HasSuffix(r.Header.Get("X-Amz-Target"), failing)
			}
			if err := a.job.Run(t.Context()); err == nil || a.Enabled() == offAtOnce {
				t.Errorf("got %v, and enabled is %v", err, a.Enabled())
			}
			a.before = nil
			a.run(false, "$11.00")
			a.run(false)
		})
	}
}

func TestACommandThatComesDuringARunIsNotUndone(t *testing.T) {
	during := func(a *account, service string, on bool) {
		a.before = func(called string, _ *http.Request) bool {
			if called == service {
				a.before = nil
				a.byHand(on)
			}
			return true
		}
	}
	a := newAccount(t)
	a.spend(6)
	during(a, "monitoring", false)
	a.run(false, "$6.00")
	during(a, "cloudfront", true)
	a.run(true)
}

func TestTheEstimatePricesEveryMetric(t *testing.T) {
	a := newAccount(t)
	record := func(m distributiontest.Metric, sum, samples float64) {
		a.Record(m, distributiontest.Point{Time: a.now, Sum: sum, SampleCount: samples})
	}
	local := func(namespace, name, dimension string) distributiontest.Metric {
		return distributiontest.Metric{Region: "eu-west-1", Namespace: namespace, Name: name, Dimensions: dimension}
	}
	record(distributiontest.EdgeMetric("E1", "Requests"), 3e6, 1)                            // $3
	record(distributiontest.EdgeMetric("E1", "BytesDownloaded"), 100e9, 1)                   // $8.50
	record(distributiontest.EdgeMetric("E1", "BytesUploaded"), 10e9, 1)                      // $0.20
	record(local("AWS/Lambda", "Duration", "FunctionName=list"), 150e6, 2e6)                 // $1, and $0.40
	record(local("AWS/DynamoDB", "ConsumedReadCapacityUnits", "TableName=scratch"), 4e6, 1)  // $0.50
	record(local("AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName=scratch"), 8e6, 1) // $5
	record(local("AWS/Lambda", "Duration", "FunctionName=another app's"), 1e12, 1e9)
	a.run(false, "$18.60")
	if a.metricCalls != MetricRequests(1, 1) {
		t.Errorf("it made %d requests for metrics", a.metricCalls)
	}

	// Without CloudFront's metrics, two million invocations count as two million requests.
	a.before = func(service string, r *http.Request) bool {
		region, _ := distributiontest.Scope(r)
		return service != "monitoring" || region != "us-east-1"
	}
	edge, err := distribution.Open(t.Context(), a.job.Vault, a.job.AWS)
	if err != nil {
		t.Fatal(err)
	}
	usage, err := measure(t.Context(), a.job.AWS, edge.Resources, a.now, a.now)
	if err == nil || math.Abs(usage.Dollars()-8.90) > 0.001 {
		t.Errorf("got $%.3f and %v", usage.Dollars(), err)
	}
}
