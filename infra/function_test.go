package infra

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

type lambdaFunction struct {
	Runtime                                           string
	Architectures                                     []string
	Role                                              expression
	Timeout, MemorySize, ReservedConcurrentExecutions int
	Environment                                       struct{ Variables map[string]expression }
	LoggingConfig                                     struct {
		LogFormat, SystemLogLevel string
		LogGroup                  expression
	}
}

type functionURL struct {
	AuthType, InvokeMode    string
	TargetFunctionArn, Cors expression
}

func TestEveryFunctionIsARMAndLambdaLogsOnlyItsWarnings(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, d deployment) {
		logs := all[struct{ RetentionInDays int }](d.service, "Logs::LogGroup")
		for id, f := range all[lambdaFunction](d.service, "Lambda::Function") {
			p := f.Properties
			if p.Runtime != "provided.al2023" || !slices.Equal(p.Architectures, []string{"arm64"}) ||
				p.LoggingConfig.LogFormat != "JSON" || p.LoggingConfig.SystemLogLevel != "WARN" ||
				logs[p.LoggingConfig.LogGroup.target()].Properties.RetentionInDays != 30 {
				t.Errorf("%s: %+v", id, p)
			}
		}
	})
}

func TestAFunctionsEnvironmentFitsLambdaAndDoesNotNameTheDistribution(t *testing.T) {
	for id, f := range all[lambdaFunction](custom.service, "Lambda::Function") {
		variables := fmt.Sprint(f.Properties.Environment.Variables)
		if len(variables) > 4096 || strings.Contains(variables, "Distribution") {
			t.Errorf("%s: %s", id, variables)
		}
	}
}

func TestEachURLIsBufferedOpenToCloudFrontAndTimesOutBeforeCloudFrontDoes(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, d deployment) {
		functions := all[lambdaFunction](d.service, "Lambda::Function")
		permissions := all[struct{ Action, FunctionName expression }](d.service, "Lambda::Permission")
		for id, url := range all[functionURL](d.service, "Lambda::Url") {
			target := url.Properties.TargetFunctionArn.target()
			var allowed []expression
			for _, p := range permissions {
				if p.Properties.FunctionName.target() == target {
					allowed = append(allowed, p.Properties.Action)
				}
			}
			slices.Sort(allowed)
			if p := url.Properties; p.AuthType != "NONE" || p.InvokeMode != "BUFFERED" || p.Cors != "" ||
				!slices.Equal(allowed, []expression{"lambda:InvokeFunction", "lambda:InvokeFunctionUrl"}) {
				t.Errorf("%s: %+v, allowing %v", id, p, allowed)
			}
			f := functions[target].Properties
			if f.Timeout >= 30 || f.Environment.Variables[lambda.OriginSecretVariable] != `{"Ref":"OriginSecret"}` {
				t.Errorf("%s: %+v", target, f)
			}
		}
	})
}

func TestNoOutputShowsAFunctionsURLOrTheOriginSecret(t *testing.T) {
	outputs := fmt.Sprint(standard.service.Outputs)
	if strings.Contains(outputs, "FunctionUrl") || strings.Contains(outputs, "OriginSecret") {
		t.Error(outputs)
	}
	if p := standard.service.Parameters["OriginSecret"]; !p.NoEcho || p.Default != "/opence/main/ORIGIN_SECRET" {
		t.Errorf("the secret's parameter is %+v", p)
	}
}

func TestEachScheduledJobRunsOnTimeAndNeverOverlapsItself(t *testing.T) {
	type rule struct {
		ScheduleExpression string
		Targets            []struct{ Arn, Input expression }
	}
	forEachDeployment(t, func(t *testing.T, d deployment) {
		functions, rules, retries := all[lambdaFunction](d.service, "Lambda::Function"), map[string]rule{}, map[string]int{}
		for _, r := range all[rule](d.service, "Events::Rule") {
			rules[functions[r.Properties.Targets[0].Arn.target()].Metadata.Main] = r.Properties
		}
		for _, c := range all[struct {
			FunctionName         expression
			MaximumRetryAttempts int
		}](d.service, "Lambda::EventInvokeConfig") {
			retries[c.Properties.FunctionName.target()] = c.Properties.MaximumRetryAttempts
		}
		for _, row := range routes.All() {
			r, scheduled := rules[assets.Main(row)]
			if scheduled != row.ScheduledOnAWS(d.file.Master) ||
				d.file == custom.file && row.Schedule != nil && !scheduled {
				t.Errorf("%s is scheduled: %v", row.Name, scheduled)
			}
			if !scheduled {
				continue
			}
			var n int
			var unit string
			_, err := fmt.Sscanf(r.ScheduleExpression, "rate(%d %1s", &n, &unit)
			every, _ := time.ParseDuration(fmt.Sprint(n, unit))
			id := r.Targets[0].Arn.target()
			job := functions[id].Properties
			tries, limited := retries[id]
			if err != nil || every != row.Schedule.Every || r.Targets[0].Input != lambda.JobEvent ||
				time.Duration(job.Timeout)*time.Second >= every ||
				job.MemorySize < row.Schedule.MemoryMB || !limited || tries != 0 {
				t.Errorf("%s: %+v runs %+v", row.Name, r, job)
			}
		}
	})
}

func TestPublishingHasMostOfWhatIsReservedAndJobsShareTheRest(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, d deployment) {
		total := 0
		for id, f := range all[lambdaFunction](d.service, "Lambda::Function") {
			want := cmp.Or(map[string]int{assets.Main(routes.Publish): 30, assets.Main(routes.List): 12}[f.Metadata.Main], 3)
			if d.file == custom.file {
				want = 20
			}
			if !strings.Contains(id, "Requests") {
				want = 0
			}
			if got := f.Properties.ReservedConcurrentExecutions; got != want {
				t.Errorf("%s reserves %d, want %d", id, got, want)
			}
			total += want
		}
		if d.file == standard.file && total != 3*d.file.Shares() {
			t.Errorf("%d are reserved, for %d shares", total, d.file.Shares())
		}
	})
}
