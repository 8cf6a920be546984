package infra

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
)

// service is the service stack, and what its constructs share.
type service struct {
	stack                   awscdk.Stack
	file                    *settings.File
	assets                  assets.Built
	registry, live, scratch awsdynamodb.Table
	// logGroup is one group for all the functions, so that one filter watches them all.
	logGroup awslogs.LogGroup
	// environ is the master's settings, with the tables and the public key.
	environ []string
	// originSecrets is the secret that CloudFront sends, or "new,old" during a rotation.
	originSecrets *string
	// standby is the function that probes while no prober runs, or nil if probing is off.
	standby awslambda.Function
	// list is the function that answers the GETs which reach publish.
	list awslambda.Function
	// topic is where the alarms and the ceiling send mail.
	topic awssns.Topic
}

func newServiceStack(
	app constructs.Construct, file *settings.File, built assets.Built, registry awsdynamodb.Table, global globalResources,
) {
	stack := newStack(app, file, settings.Service,
		"An OpenCE master's functions, edge and prober. Its key and registry are kept elsewhere")
	for _, needed := range global.stacks {
		stack.AddStackDependency(needed, nil)
	}
	s := &service{stack: stack, file: file, assets: built, registry: registry, live: newLiveTable(stack, file)}
	s.scratch = newScratchTable(stack, file)
	s.logGroup = s.newLogGroup(stack, "functions")
	s.originSecrets = s.readParameter("OriginSecret", ssm.OriginSecret, true)
	publicKey := s.readParameter("PublicKey", config.PublicKey, false)
	s.environ = append(slices.Clone(file.Environ),
		"MASTER_DB=dynamodb:"+*registry.TableName()+","+*s.live.TableName(), "MASTER_PUBLIC_KEY="+*publicKey,
		"MASTER_SCRATCH_TABLE="+*s.scratch.TableName(), "MASTER_PROVISIONED="+strconv.FormatBool(file.Provisioned))

	var functions []function
	for _, row := range file.Functions() {
		if row.Name != routes.Ceiling.Name { // it comes after the distribution, which its role names
			functions = append(functions, s.newFunction(row))
		}
	}
	edge := s.newEdge(functions, global)
	if file.HasProberTask() {
		s.newProber()
	}
	alarms := s.newAlarms(functions)
	s.followSwitch(edge)
	s.newCeiling(edge, functions, global)
	if file.Dashboard {
		s.newDashboard(edge, functions, alarms)
	}

	url := "https://" + *edge.DistributionDomainName()
	if file.Domain != "" {
		url = "https://" + file.Domain
	}
	// The functions read the URL from SSM: in their environment it would be a cycle.
	s.newParameter("PublicURL", config.PublicURL, url)
	environ, _ := protocol.Marshal(s.environ) // strings always encode
	s.newParameter("Settings", ssm.Settings, string(environ))
	awscdk.NewCfnOutput(stack, new("MastersLine"), &awscdk.CfnOutputProps{
		Value: new(url + " " + *publicKey), Description: new("The master's line of masters.txt"),
	})
	awscdk.NewCfnOutput(stack, new("DistributionDomain"), &awscdk.CfnOutputProps{
		Value: edge.DistributionDomainName(), Description: new("The target of a CNAME record"),
	})
}

// readParameter returns a parameter that make deploy has put in SSM. CloudFormation
// reads it again at each deployment.
func (s *service) readParameter(id string, name config.Name, secret bool) *string {
	return awscdk.NewCfnParameter(s.stack, &id, &awscdk.CfnParameterProps{
		Type: new("AWS::SSM::Parameter::Value<String>"), Default: s.file.Name.Parameter(name), NoEcho: &secret,
	}).ValueAsString()
}

// beforeComma returns a parameter's text up to its first comma.
func beforeComma(parameter *string) *string {
	return awscdk.Fn_Select(number(0), awscdk.Fn_Split(new(","), parameter, nil))
}

func (s *service) parameterARN(name config.Name) *string {
	return s.stack.FormatArn(&awscdk.ArnComponents{
		Service: new("ssm"), Resource: new("parameter" + s.file.Name.Parameter(name)),
	})
}

func (s *service) newParameter(id string, name config.Name, value string) awsssm.StringParameter {
	return awsssm.NewStringParameter(s.stack, &id, &awsssm.StringParameterProps{
		ParameterName: new(s.file.Name.Parameter(name)), StringValue: &value,
	})
}

func (s *service) newLogGroup(scope constructs.Construct, name string) awslogs.LogGroup {
	return awslogs.NewLogGroup(scope, new("Log"), &awslogs.LogGroupProps{
		LogGroupName: new(s.file.Name.LogGroup(name)),
		Retention:    awslogs.RetentionDays_ONE_MONTH, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
}

// environment returns the master's settings and more variables, as the CDK takes them.
func (s *service) environment(more ...string) *map[string]*string {
	variables := map[string]*string{}
	for _, pair := range slices.Concat(s.environ, more) {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = &value
	}
	return &variables
}
