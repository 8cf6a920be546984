package infra

import (
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssnssubscriptions"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/opence-serverless/master/shared/routes"
)

// alarmPeriod is the shortest period of an alarm. Each alarm evaluates three periods.
const alarmPeriod = 5 * time.Minute

// alarms builds the CloudWatch alarms. There are few, because each watched metric is billed.
// A metric made from the log is billed only in the hours when a line matches.
type alarms struct {
	*service
	scope constructs.Construct
	all   []interfacesawscloudwatch.IAlarmRef
}

func (s *service) newAlarms(functions []function) []interfacesawscloudwatch.IAlarmRef {
	a := &alarms{service: s, scope: constructs.NewConstruct(s.stack, new("Alarms"))}
	a.newTopic()
	otherErrors := []string{`$.level = "ERROR"`}
	for _, f := range functions {
		period := alarmPeriod
		if f.Schedule != nil {
			if f.job == nil {
				continue
			}
			period = max(period, f.Schedule.Every)
		}
		for _, alarm := range f.Alarms {
			a.addLogAlarm(alarm, fmt.Sprintf(`{ $.level = "ERROR" && $.msg = %q }`, alarm.Message), period)
			otherErrors = append(otherErrors, fmt.Sprintf(`$.msg != %q`, alarm.Message))
		}
		if f.Name == routes.Upkeep.Name {
			a.addNotRunningAlarm(routes.UpkeepNotRunning, f.job, period)
		}
	}
	// Lambda itself logs a crash or a timeout, as record.status.
	const crashed = `$.record.status = "error" || $.record.status = "failure" || $.record.status = "timeout"`
	a.addLogAlarm(routes.Errors,
		fmt.Sprintf(`{ (%s) || %s }`, strings.Join(otherErrors, " && "), crashed), alarmPeriod)
	a.addThrottleAlarm(routes.Alarm{Name: "throttles", Message: "Lambda or DynamoDB turned requests away"})
	return a.all
}

func (a *alarms) newTopic() {
	a.topic = awssns.NewTopic(a.scope, new("Topic"), &awssns.TopicProps{EnforceSSL: new(true)})
	// EnforceSSL replaces the topic's default policy, so CloudWatch must be allowed to publish again.
	publish := allow([]string{"sns:Publish"}, a.topic.TopicArn())
	publish.AddPrincipals(awsiam.NewServicePrincipal(new("cloudwatch.amazonaws.com"), nil))
	publish.AddSourceAccountCondition(a.stack.Account())
	a.topic.AddToResourcePolicy(publish)
	if a.file.AlarmEmail != "" {
		a.topic.AddSubscription(awssnssubscriptions.NewEmailSubscription(&a.file.AlarmEmail, nil))
	}
}

func (a *alarms) addLogAlarm(alarm routes.Alarm, pattern string, period time.Duration) {
	filter := awslogs.NewMetricFilter(a.scope, new(alarm.Name+"-lines"), &awslogs.MetricFilterProps{
		LogGroup: a.logGroup, FilterPattern: awslogs.FilterPattern_Literal(&pattern),
		MetricNamespace: new("OpenCE/" + string(a.file.Name)), MetricName: &alarm.Name,
	})
	a.add(alarm, whenAboveZero(filter.Metric(sumOver(period))))
}

// addThrottleAlarm watches the live table, which every heartbeat needs, and all of
// the region's functions, which share one pool of instances.
func (a *alarms) addThrottleAlarm(alarm routes.Alarm) {
	a.add(alarm, whenAboveZero(awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
		Expression: new("SUM([functions, reads, writes])"), Label: new("throttles"), Period: duration(alarmPeriod),
		UsingMetrics: &map[string]awscloudwatch.IMetric{
			"functions": awslambda.Function_MetricAllThrottles(sumOver(alarmPeriod)),
			"reads":     a.live.Metric(new("ReadThrottleEvents"), sumOver(alarmPeriod)),
			"writes":    a.live.Metric(new("WriteThrottleEvents"), sumOver(alarmPeriod)),
		},
	})))
}

func (a *alarms) addNotRunningAlarm(alarm routes.Alarm, job awslambda.Function, period time.Duration) {
	a.add(alarm, awscloudwatch.AlarmProps{
		Metric:             job.MetricInvocations(sumOver(period)),
		ComparisonOperator: awscloudwatch.ComparisonOperator_LESS_THAN_THRESHOLD,
		TreatMissingData:   awscloudwatch.TreatMissingData_BREACHING,
	})
}

// whenAboveZero fires as soon as the metric is above 0, and clears after three periods at 0.
// So a problem that comes and goes sends one e-mail.
func whenAboveZero(metric awscloudwatch.IMetric) awscloudwatch.AlarmProps {
	return awscloudwatch.AlarmProps{
		Metric: metric, ComparisonOperator: awscloudwatch.ComparisonOperator_GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
		DatapointsToAlarm: number(1), TreatMissingData: awscloudwatch.TreatMissingData_NOT_BREACHING,
	}
}

func (a *alarms) add(alarm routes.Alarm, props awscloudwatch.AlarmProps) {
	props.AlarmName = new(fmt.Sprintf("opence-%s-%s", a.file.Name, alarm.Name))
	props.AlarmDescription = new(alarm.Message + ". docs/alarms.md says what to do.")
	props.Threshold, props.EvaluationPeriods = number(1), number(3)
	added := awscloudwatch.NewAlarm(a.scope, &alarm.Name, &props)
	added.AddAlarmAction(awscloudwatchactions.NewSnsAction(a.topic))
	a.all = append(a.all, added)
}

func sumOver(period time.Duration) *awscloudwatch.MetricOptions {
	return &awscloudwatch.MetricOptions{Statistic: new("Sum"), Period: duration(period)}
}
