package infra

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/routes"
)

type alarm struct {
	AlarmName, MetricName, Namespace, TreatMissingData, ComparisonOperator string
	Period, EvaluationPeriods                                              int
	AlarmActions                                                           []expression
	Dimensions                                                             []struct{ Value expression }
	Metrics                                                                []struct{ MetricStat expression }
}

type metricFilter struct {
	FilterPattern         string
	MetricTransformations []struct {
		MetricName, MetricNamespace string
		DefaultValue                *float64
	}
}

func (d deployment) alarm(t *testing.T, name string) alarm {
	for _, a := range all[alarm](d.service, "CloudWatch::Alarm") {
		if a.Properties.AlarmName == fmt.Sprintf("opence-%s-%s", d.file.Name, name) {
			return a.Properties
		}
	}
	t.Fatalf("there is no alarm %s", name)
	return alarm{}
}

// pattern returns the filter on the log that feeds an alarm.
func (d deployment) pattern(a alarm) string {
	for _, f := range all[metricFilter](d.service, "Logs::MetricFilter") {
		if m := f.Properties.MetricTransformations[0]; m.MetricName == a.MetricName && m.MetricNamespace == a.Namespace {
			return f.Properties.FilterPattern
		}
	}
	return ""
}

func TestEachRowsAlarmFiresForItsOwnLineAndErrorsForTheRest(t *testing.T) {
	rest := custom.pattern(custom.alarm(t, "errors"))
	if len(rest) > 1024 || !strings.Contains(rest, `$.level = "ERROR"`) || !strings.Contains(rest, `"timeout"`) {
		t.Errorf("errors matches %s", rest)
	}
	for _, row := range routes.All() {
		for _, raised := range row.Alarms {
			a := custom.alarm(t, raised.Name)
			if !strings.Contains(custom.pattern(a), `$.msg = "`+raised.Message+`"`) ||
				!strings.Contains(rest, `$.msg != "`+raised.Message+`"`) {
				t.Errorf("%s matches %s", raised.Name, custom.pattern(a))
			}
			if row.Schedule != nil && float64(a.Period*a.EvaluationPeriods) <= row.Schedule.Every.Seconds() {
				t.Errorf("%s would end, and send another e-mail, between two runs", raised.Name)
			}
		}
	}
}

func TestAnAlarmFiresWhenUpkeepStopsRunning(t *testing.T) {
	a := standard.alarm(t, "upkeep-not-running")
	if a.MetricName != "Invocations" || a.ComparisonOperator != "LessThanThreshold" || a.TreatMissingData != "breaching" ||
		standard.service.Resources[a.Dimensions[0].Value.target()].Metadata.Main != assets.Main(routes.Upkeep) {
		t.Errorf("got %+v", a)
	}
}

func TestEveryAlarmReachesTheOperatorAndHasItsSectionInTheDocs(t *testing.T) {
	docs, err := os.ReadFile("../docs/alarms.md")
	must(err)
	topic := only[struct{ Endpoint, TopicArn expression }](t, custom.service, "SNS::Subscription").Properties
	for _, a := range all[alarm](custom.service, "CloudWatch::Alarm") {
		name := strings.TrimPrefix(a.Properties.AlarmName, "opence-eu-")
		if topic.Endpoint != "ops@example.org" || !slices.Contains(a.Properties.AlarmActions, topic.TopicArn) {
			t.Errorf("%s goes to %v", name, a.Properties.AlarmActions)
		}
		if !strings.Contains(string(docs), "## "+name) {
			t.Errorf("docs/alarms.md has no section for %s", name)
		}
	}
	statements := only[policy](t, custom.service, "SNS::TopicPolicy").Properties.PolicyDocument.Statement
	if !slices.ContainsFunc(statements, func(s statement) bool {
		return s.Effect == "Allow" && s.Principal.has("cloudwatch.amazonaws.com") &&
			s.Condition["StringEquals"]["aws:SourceAccount"] != nil
	}) {
		t.Errorf("the topic's policy shuts out the alarms: %+v", statements)
	}
}

func TestWatchingADefaultMasterCostsUnderADollarAMonth(t *testing.T) {
	cents := 0
	for _, a := range all[alarm](standard.service, "CloudWatch::Alarm") {
		cents += 10 * max(1, len(a.Properties.Metrics)-1) // one is the expression
	}
	for _, f := range all[metricFilter](standard.service, "Logs::MetricFilter") {
		if f.Properties.MetricTransformations[0].DefaultValue != nil {
			cents += 30 // it would be sent, and so billed, every hour
		}
	}
	if cents >= 100 {
		t.Errorf("it costs %d cents", cents)
	}
	body := only[struct{ DashboardBody expression }](t, standard.service, "CloudWatch::Dashboard").Properties.DashboardBody
	if metrics := strings.Count(string(body), `[\"AWS/`); metrics == 0 || metrics > 50 {
		t.Errorf("the dashboard has %d metrics, and a free one has up to 50", metrics)
	}
}

func TestTheDashboardIsThereUnlessTurnedOff(t *testing.T) {
	if count(standard.service, "CloudWatch::Dashboard") != 1 || count(custom.service, "CloudWatch::Dashboard") != 0 {
		t.Error("the dashboard does not follow its setting")
	}
}
