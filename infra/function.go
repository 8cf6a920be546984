package infra

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

const (
	defaultMemoryMB = 256
	// requestTimeout is under CloudFront's 30 s, after which it sends a GET again.
	requestTimeout = 25 * time.Second
)

// function is one row of the route table: a Lambda function for its requests,
// one for its job, or both. They share a binary and a role.
type function struct {
	routes.Function
	requests, job awslambda.Function
	url           awslambda.FunctionUrl
}

// newFunction builds a row. Its role allows what the row names, and the statements in more.
func (s *service) newFunction(row routes.Function, more ...awsiam.PolicyStatement) function {
	scope := constructs.NewConstruct(s.stack, &row.Name)
	access := row.Access
	access.Secrets = append(slices.Clone(access.Secrets), config.PublicURL) // not secret, but also read from SSM
	writeLogs := allow([]string{"logs:CreateLogStream", "logs:PutLogEvents"}, s.logGroup.LogGroupArn())
	statements := append([]awsiam.PolicyStatement{writeLogs}, more...)
	variables := []string{lambda.StackVariable + "=" + string(s.file.Name)}
	if row.StartsStandby && s.standby != nil {
		statements = append(statements, allow([]string{"lambda:InvokeFunction"}, s.standby.FunctionArn()))
		variables = append(variables, lambda.StandbyVariable+"="+*s.standby.FunctionName())
	}
	if row.GetsGoToList {
		statements = append(statements, allow([]string{"lambda:InvokeFunction"}, s.list.FunctionArn()))
		variables = append(variables, lambda.ListVariable+"="+*s.list.FunctionName())
	}
	role := s.newRole(scope, "lambda.amazonaws.com", access, statements...)

	f := function{Function: row}
	if len(row.Paths) > 0 {
		f.requests = s.newLambda(scope, "Requests", row, role, awslambda.FunctionProps{
			Environment: s.environment(append(variables, lambda.OriginSecretVariable+"="+*s.originSecrets)...),
			MemorySize:  number(cmp.Or(row.MemoryMB, defaultMemoryMB)), Timeout: duration(requestTimeout),
			ReservedConcurrentExecutions: optional(s.file.Reserved(row)),
		})
		// No origin access control: it would overwrite the Authorization header.
		f.url = f.requests.AddFunctionUrl(&awslambda.FunctionUrlOptions{
			AuthType: awslambda.FunctionUrlAuthType_NONE, InvokeMode: awslambda.InvokeMode_BUFFERED,
		})
	}
	if row.ScheduledOnAWS(s.file.Master) {
		every := row.Schedule.Every
		f.job = s.newLambda(scope, "Job", row, role, awslambda.FunctionProps{
			Environment: s.environment(variables...),
			MemorySize:  number(cmp.Or(row.Schedule.MemoryMB, defaultMemoryMB)),
			Timeout:     duration(min(every*5/6, 5*time.Minute)),
			// The next run is the retry, so runs never pile up.
			RetryAttempts: number(0), MaxEventAge: duration(every),
		})
		newSchedule(scope, every, f.job)
	}
	switch row.Name {
	case routes.Standby.Name:
		s.standby = f.job
	case routes.List.Name:
		s.list = f.requests
	}
	return f
}

// newLambda adds to props what every function has in common.
func (s *service) newLambda(
	scope constructs.Construct, id string, row routes.Function, role awsiam.Role, props awslambda.FunctionProps,
) awslambda.Function {
	props.Runtime, props.Architecture = awslambda.Runtime_PROVIDED_AL2023(), awslambda.Architecture_ARM_64()
	props.Handler = new("bootstrap")
	props.Code, props.Role = awslambda.Code_FromAsset(new(s.assets.Function(row)), nil), role
	// Lambda's own lines about each call are billed as logs. The function applies MASTER_LOG_LEVEL itself.
	props.LogGroup, props.LoggingFormat = s.logGroup, awslambda.LoggingFormat_JSON
	props.SystemLogLevelV2, props.ApplicationLogLevelV2 = awslambda.SystemLogLevel_WARN, awslambda.ApplicationLogLevel_DEBUG
	created := awslambda.NewFunction(scope, &id, &props)
	setMainMetadata(created, assets.Main(row))
	return created
}

func newSchedule(scope constructs.Construct, every time.Duration, job awslambda.Function) {
	var event any
	_ = json.Unmarshal([]byte(lambda.JobEvent), &event) // a constant
	awsevents.NewRule(scope, new("Schedule"), &awsevents.RuleProps{
		Schedule: awsevents.Schedule_Rate(duration(every)),
		Targets: &[]awsevents.IRuleTarget{
			awseventstargets.NewLambdaFunction(job, &awseventstargets.LambdaFunctionProps{
				Event: awsevents.RuleTargetInput_FromObject(event),
			}),
		},
	})
}

// setMainMetadata records in the template which package a resource runs.
func setMainMetadata(resource constructs.IConstruct, main string) {
	resource.Node().DefaultChild().(awscdk.CfnResource).AddMetadata(new(assets.MainMetadata), main)
}

func duration(d time.Duration) awscdk.Duration { return awscdk.Duration_Seconds(new(d.Seconds())) }
