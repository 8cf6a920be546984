package infra

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscertificatemanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudfront"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudfrontorigins"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsroute53"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

// cachedErrors are the statuses that CloudFront caches for 10 s by default.
var cachedErrors = []int{400, 403, 404, 405, 414, 500, 501, 502, 503, 504}

// cloudFrontZone is the hosted zone of every distribution's name.
const cloudFrontZone = "Z2FDTNDATAQYW2"

type behaviour struct {
	routes.Path
	origin awscloudfront.IOrigin
}

// newEdge returns the distribution, with a behaviour for each path in the route table.
func (s *service) newEdge(functions []function, global globalResources) awscloudfront.Distribution {
	scope := constructs.NewConstruct(s.stack, new("Edge"))
	behaviours, policies := s.behaviours(functions), s.newPolicies(scope)
	fallback := behaviours[len(behaviours)-1] // "*" sorts last
	options := policies.options(fallback.Cache)

	var errorTTLs []*awscloudfront.ErrorResponse
	for _, status := range cachedErrors {
		errorTTLs = append(errorTTLs, &awscloudfront.ErrorResponse{HttpStatus: number(status), Ttl: duration(0)})
	}
	props := &awscloudfront.DistributionProps{
		Comment: new("OpenCE master " + string(s.file.Name)), Enabled: new(!s.file.Stopped),
		// With an AAAA record a game would publish from an address where it answers no probe.
		EnableIpv6:     new(false),
		ErrorResponses: &errorTTLs, WebAclId: global.webACL,
		DefaultBehavior: &awscloudfront.BehaviorOptions{
			Origin:               fallback.origin,
			AllowedMethods:       options.AllowedMethods,
			ViewerProtocolPolicy: options.ViewerProtocolPolicy,
			Compress:             options.Compress,
			CachePolicy:          options.CachePolicy,
			OriginRequestPolicy:  options.OriginRequestPolicy,
		},
	}
	if s.file.Domain != "" {
		props.DomainNames = jsii.Strings(s.file.Domain)
		props.MinimumProtocolVersion = awscloudfront.SecurityPolicyProtocol_TLS_V1_2_2021
		props.Certificate = awscertificatemanager.Certificate_FromCertificateArn(scope, new("Certificate"), global.certificate)
	}
	distribution := awscloudfront.NewDistribution(scope, new("Distribution"), props)
	for _, b := range behaviours[:len(behaviours)-1] {
		distribution.AddBehavior(&b.Pattern, b.origin, policies.options(b.Cache))
	}
	// In a rotation, the functions must accept the new secret before CloudFront sends it.
	for _, f := range functions {
		if f.requests != nil {
			distribution.Node().AddDependency(f.requests)
		}
	}
	if s.file.HostedZoneID != "" {
		awsroute53.NewCfnRecordSet(scope, new("Record"), &awsroute53.CfnRecordSetProps{
			HostedZoneId: &s.file.HostedZoneID, Name: &s.file.Domain, Type: new("A"),
			AliasTarget: &awsroute53.CfnRecordSet_AliasTargetProperty{
				DnsName: distribution.DistributionDomainName(), HostedZoneId: new(cloudFrontZone),
			},
		})
	}

	suppressNag(distribution, "CFR1", "Players and game servers are in every country.")
	suppressNag(distribution, "CFR3", "Access logs hold addresses, which the master promises not to keep.")
	if global.webACL == nil {
		suppressNag(distribution, "CFR2", "WAF would add a third to a small master's bill, so it is the setting waf_rate.")
	}
	if s.file.Domain == "" {
		suppressNag(distribution, "CFR4",
			"A cloudfront.net name has a fixed TLS policy. The setting domain raises it to TLS 1.2.")
	}
	return distribution
}

// behaviours returns every path with its function, in the order that CloudFront must try them.
func (s *service) behaviours(functions []function) (all []behaviour) {
	newest := beforeComma(s.originSecrets)
	for _, f := range functions {
		if f.url == nil {
			continue
		}
		origin := awscloudfrontorigins.NewFunctionUrlOrigin(f.url, &awscloudfrontorigins.FunctionUrlOriginProps{
			OriginId: &f.Name, CustomHeaders: &map[string]*string{lambda.OriginHeader: newest},
		})
		for _, path := range f.Paths {
			all = append(all, behaviour{path, origin})
		}
	}
	slices.SortFunc(all, func(a, b behaviour) int { return routes.Precedence(a.Path, b.Path) })
	return all
}

// policies say what CloudFront caches and forwards. Paths that are cached alike
// share one, because an account has room for 20.
type policies struct {
	scope         constructs.Construct
	prefix        string // a policy's name must be unique in the whole account
	viewerHeaders awscloudfront.OriginRequestPolicy
	caches        map[string]awscloudfront.CachePolicy
}

func (s *service) newPolicies(scope constructs.Construct) *policies {
	prefix := fmt.Sprintf("opence-%s-%s-", s.file.Name, s.file.Region)
	viewerHeaders := awscloudfront.NewOriginRequestPolicy(scope, new("Caller"), &awscloudfront.OriginRequestPolicyProps{
		OriginRequestPolicyName: new(prefix + "caller"),
		HeaderBehavior: awscloudfront.OriginRequestHeaderBehavior_AllowList(
			new(lambda.AddressHeader), new(lambda.ProtocolHeader)),
	})
	return &policies{scope: scope, prefix: prefix, viewerHeaders: viewerHeaders, caches: map[string]awscloudfront.CachePolicy{}}
}

func (p *policies) options(cache *routes.Cache) *awscloudfront.AddBehaviorOptions {
	options := &awscloudfront.AddBehaviorOptions{
		// The functions refuse a wrong method or plain HTTP themselves, with the protocol's error body.
		AllowedMethods:       awscloudfront.AllowedMethods_ALLOW_ALL(),
		ViewerProtocolPolicy: awscloudfront.ViewerProtocolPolicy_ALLOW_ALL,
		// CloudFront's compression would weaken the ETag.
		Compress: new(false),
		// Only this pair carries Authorization on a GET.
		CachePolicy:         awscloudfront.CachePolicy_CACHING_DISABLED(),
		OriginRequestPolicy: awscloudfront.OriginRequestPolicy_ALL_VIEWER_EXCEPT_HOST_HEADER(),
	}
	if cache != nil {
		options.CachePolicy, options.OriginRequestPolicy = p.caching(*cache), p.viewerHeaders
	}
	return options
}

func (p *policies) caching(cache routes.Cache) awscloudfront.CachePolicy {
	id := fmt.Sprintf("Cache%08x", crc32.ChecksumIEEE(fmt.Append(nil, cache.MaxAge, cache.Query)))
	if p.caches[id] == nil {
		query := awscloudfront.CacheQueryStringBehavior_None()
		if len(cache.Query) > 0 {
			query = awscloudfront.CacheQueryStringBehavior_AllowList(*jsii.Strings(cache.Query...)...)
		}
		// A minimum above 0 would override no-store, and a cookie would stop requests from being collapsed.
		p.caches[id] = awscloudfront.NewCachePolicy(p.scope, &id, &awscloudfront.CachePolicyProps{
			CachePolicyName: new(p.prefix + id),
			MinTtl:          duration(0), DefaultTtl: duration(0), MaxTtl: duration(cache.MaxAge),
			QueryStringBehavior: query, EnableAcceptEncodingGzip: new(true),
		})
	}
	return p.caches[id]
}
