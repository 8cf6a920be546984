package infra

import (
	"cmp"
	"encoding/json"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudfront"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/distribution"
	"github.com/opence-serverless/master/shared/routes"
)

// followSwitch has each deployment read whether the distribution is on, so that none undoes the ceiling or turn-off.
func (s *service) followSwitch(edge awscloudfront.Distribution) {
	if s.file.Stopped {
		return
	}
	enabled := beforeComma(s.readParameter("Enabled", ssm.Enabled, false))
	edge.Node().DefaultChild().(awscdk.CfnResource).AddPropertyOverride(new("DistributionConfig.Enabled"), enabled)
}

// newCeiling adds the job that caps a day's bill, and the parameter that tells it and the command line what is where.
func (s *service) newCeiling(edge awscloudfront.Distribution, functions []function, global globalResources) {
	resources := distribution.Resources{
		Distribution: *edge.DistributionId(), Topic: *s.topic.TopicArn(),
		DailyCap: s.file.DailyCap, Stopped: s.file.Stopped,
		Tables: []string{*s.registry.TableName(), *s.scratch.TableName()},
	}
	if !s.file.Provisioned {
		resources.Tables = append(resources.Tables, *s.live.TableName())
	}
	for _, f := range functions {
		if f.requests != nil {
			resources.Functions = append(resources.Functions,
				distribution.Function{Name: *f.requests.FunctionName(), MemoryMB: cmp.Or(f.MemoryMB, defaultMemoryMB)})
		}
	}
	text, _ := json.Marshal(resources) // the settings refuse a cap that is no number
	parameter := s.newParameter("Resources", ssm.Resources, string(text))
	if s.file.DailyCap == 0 {
		return
	}

	statements := []awsiam.PolicyStatement{
		allow([]string{"cloudfront:GetDistributionConfig", "cloudfront:UpdateDistribution"}, edge.DistributionArn()),
		allow([]string{"cloudwatch:GetMetricStatistics"}, new("*")),
		allow([]string{"sns:Publish"}, s.topic.TopicArn()),
		allow([]string{"ssm:GetParameter"}, parameter.ParameterArn()),
		allow([]string{"ssm:GetParameter", "ssm:PutParameter"}, s.parameterARN(ssm.Enabled)),
	}
	if global.webACL != nil { // an update names the distribution's web ACL again
		statements = append(statements, allow([]string{"wafv2:GetWebACL"}, global.webACL))
	}
	job := s.newFunction(routes.Ceiling, statements...).job
	suppressNag(job.Role(), "IAM5", "cloudwatch:GetMetricStatistics can't be limited to a resource.", "Resource::*")
}
