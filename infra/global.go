package infra

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscertificatemanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awswafv2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/protocol"
)

// globalResources is what the distribution takes from us-east-1. Any field may be nil.
type globalResources struct {
	stacks              []awscdk.Stack
	certificate, webACL *string
}

func newGlobalStacks(app constructs.Construct, file *settings.File) (g globalResources) {
	// An export can't cross regions without custom resources, but an output can.
	share := func(stack awscdk.Stack, id string, value *string) *string {
		g.stacks = append(g.stacks, stack)
		awscdk.NewCfnOutput(stack, &id, &awscdk.CfnOutputProps{Value: value})
		return awscdk.Fn_GetStackOutput(stack.StackName(), &id, new(settings.GlobalRegion), nil)
	}
	if file.Has(settings.Certificate) {
		stack := newStack(app, file, settings.Certificate, "An OpenCE master's certificate")
		g.certificate = share(stack, "CertificateArn", newCertificate(stack, file).Ref())
	} else if file.CertificateARN != "" {
		g.certificate = &file.CertificateARN
	}
	if file.Has(settings.WAF) {
		stack := newStack(app, file, settings.WAF, "An OpenCE master's rate rule")
		g.webACL = share(stack, "WebACLArn", newWebACL(stack, file.WAFRate).AttrArn())
	}
	return g
}

func newCertificate(stack awscdk.Stack, file *settings.File) awscertificatemanager.CfnCertificate {
	return awscertificatemanager.NewCfnCertificate(stack, new("Certificate"), &awscertificatemanager.CfnCertificateProps{
		DomainName: &file.Domain, ValidationMethod: new("DNS"),
		DomainValidationOptions: []*awscertificatemanager.CfnCertificate_DomainValidationOptionProperty{
			{DomainName: &file.Domain, HostedZoneId: &file.HostedZoneID},
		},
	})
}

// newWebACL has one rate rule. Rules about bots or hosting providers would block game servers.
func newWebACL(stack awscdk.Stack, perMinute int) awswafv2.CfnWebACL {
	const window = 60
	// Sampled requests hold addresses.
	noSampling := &awswafv2.CfnWebACL_VisibilityConfigProperty{
		MetricName: new("rate"), CloudWatchMetricsEnabled: new(false), SampledRequestsEnabled: new(false),
	}
	refusal := fmt.Sprintf(`{"ok":false,"error":{"code":%q,"message":"too many requests from this address"}}`,
		protocol.CodeRateLimited)
	return awswafv2.NewCfnWebACL(stack, new("WebACL"), &awswafv2.CfnWebACLProps{
		Scope: new("CLOUDFRONT"), VisibilityConfig: noSampling,
		DefaultAction: &awswafv2.CfnWebACL_DefaultActionProperty{Allow: &awswafv2.CfnWebACL_AllowActionProperty{}},
		CustomResponseBodies: map[string]*awswafv2.CfnWebACL_CustomResponseBodyProperty{
			"refusal": {ContentType: new("APPLICATION_JSON"), Content: &refusal},
		},
		Rules: []*awswafv2.CfnWebACL_RuleProperty{{
			Name: new("rate"), Priority: number(0), VisibilityConfig: noSampling,
			Statement: &awswafv2.CfnWebACL_StatementProperty{
				RateBasedStatement: &awswafv2.CfnWebACL_RateBasedStatementProperty{
					AggregateKeyType: new("IP"), Limit: number(perMinute), EvaluationWindowSec: number(window),
				},
			},
			Action: &awswafv2.CfnWebACL_RuleActionProperty{Block: &awswafv2.CfnWebACL_BlockActionProperty{
				CustomResponse: &awswafv2.CfnWebACL_CustomResponseProperty{
					ResponseCode: number(protocol.CodeRateLimited.Status()), CustomResponseBodyKey: new("refusal"),
					ResponseHeaders: []*awswafv2.CfnWebACL_CustomHTTPHeaderProperty{
						{Name: new("Retry-After"), Value: new(fmt.Sprint(window))},
						{Name: new("Access-Control-Allow-Origin"), Value: new("*")},
					},
				},
			}},
		}},
	})
}
