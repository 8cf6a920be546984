package infra

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

type cacheBehavior struct {
	PathPattern, TargetOriginID, ViewerProtocolPolicy string
	AllowedMethods                                    []string
	CachePolicyID, OriginRequestPolicyID              expression
	Compress                                          bool
}

type distributionConfig struct {
	Enabled              expression
	IPV6Enabled          bool
	Aliases              []string
	Logging, WebACLID    expression
	ViewerCertificate    struct{ AcmCertificateArn, MinimumProtocolVersion expression }
	CacheBehaviors       []cacheBehavior
	DefaultCacheBehavior cacheBehavior
	CustomErrorResponses []struct {
		ErrorCode          int
		ErrorCachingMinTTL *int
		ResponsePagePath   string
	}
	Origins []struct {
		ID                                string
		DomainName, OriginAccessControlID expression
		OriginCustomHeaders               []struct{ HeaderName, HeaderValue expression }
		CustomOriginConfig                struct{ OriginProtocolPolicy string }
	}
}

func (d deployment) distribution(t *testing.T) distributionConfig {
	found := only[struct{ DistributionConfig distributionConfig }](t, d.service, "CloudFront::Distribution")
	return found.Properties.DistributionConfig
}

// match returns the behaviour that CloudFront would choose: the first that fits.
func (d distributionConfig) match(path string) cacheBehavior {
	for _, b := range d.CacheBehaviors {
		if (routes.Path{Pattern: b.PathPattern}).Matches(path) {
			return b
		}
	}
	return d.DefaultCacheBehavior
}

// eachPath calls check with every path in the route table, and the behaviour that serves it.
func eachPath(t *testing.T, check func(routes.Function, routes.Path, cacheBehavior)) {
	edge := standard.distribution(t)
	for _, row := range routes.All() {
		for _, path := range row.Paths {
			check(row, path, edge.match(strings.Replace(path.Pattern, "*", "/x", 1)))
		}
	}
}

func TestEachPathReachesItsOwnFunctionByEveryMethodAndScheme(t *testing.T) {
	mains := map[string]string{}
	for _, origin := range standard.distribution(t).Origins {
		for id, url := range all[functionURL](standard.service, "Lambda::Url") {
			if origin.DomainName.has(`"` + id + `"`) {
				mains[origin.ID] = standard.service.Resources[url.Properties.TargetFunctionArn.target()].Metadata.Main
			}
		}
	}
	eachPath(t, func(row routes.Function, path routes.Path, b cacheBehavior) {
		if mains[b.TargetOriginID] != assets.Main(row) || len(b.AllowedMethods) != 7 ||
			b.ViewerProtocolPolicy != "allow-all" || b.Compress {
			t.Errorf("%s of %s meets %+v", path.Pattern, row.Name, b)
		}
	})
}

func TestAnUncachedPathHasTheManagedPoliciesThatCarryAuthorization(t *testing.T) {
	const cachingDisabled = "4135ea2d-6df8-44a3-9df3-4b5a84be39ad"
	const allViewerExceptHost = "b689b0a8-53d0-40ab-baf2-68738e2966ac"
	eachPath(t, func(_ routes.Function, path routes.Path, b cacheBehavior) {
		if path.Cache == nil && (b.CachePolicyID != cachingDisabled || b.OriginRequestPolicyID != allViewerExceptHost) {
			t.Errorf("%s meets %+v", path.Pattern, b)
		}
	})
}

func TestACachedPathIsKeyedByItsQueryAndGzipAloneAndObeysNoStore(t *testing.T) {
	type forwarding struct {
		EnableAcceptEncodingGzip, EnableAcceptEncodingBrotli bool
		CookiesConfig                                        struct{ CookieBehavior string }
		HeadersConfig                                        struct{ Headers []string }
		QueryStringsConfig                                   struct{ QueryStrings []string }
	}
	caches := all[struct {
		CachePolicyConfig struct {
			MinTTL, DefaultTTL, MaxTTL               float64
			ParametersInCacheKeyAndForwardedToOrigin forwarding
		}
	}](standard.service, "CloudFront::CachePolicy")
	requests := all[struct{ OriginRequestPolicyConfig forwarding }](standard.service, "CloudFront::OriginRequestPolicy")
	eachPath(t, func(_ routes.Function, path routes.Path, b cacheBehavior) {
		if path.Cache == nil {
			return
		}
		cache := caches[b.CachePolicyID.target()].Properties.CachePolicyConfig
		key := cache.ParametersInCacheKeyAndForwardedToOrigin
		if cache.MinTTL != 0 || cache.DefaultTTL != 0 || cache.MaxTTL != path.Cache.MaxAge.Seconds() ||
			!key.EnableAcceptEncodingGzip || key.EnableAcceptEncodingBrotli ||
			key.CookiesConfig.CookieBehavior != "none" || len(key.HeadersConfig.Headers) > 0 ||
			!slices.Equal(key.QueryStringsConfig.QueryStrings, path.Cache.Query) {
			t.Errorf("%s is cached by %+v", path.Pattern, cache)
		}
		if len(path.Cache.Query) > 10 {
			t.Errorf("%s has more than the 10 query keys that a cache policy may name", path.Pattern)
		}
		sent := requests[b.OriginRequestPolicyID.target()].Properties.OriginRequestPolicyConfig
		if sent.CookiesConfig.CookieBehavior != "none" ||
			!slices.Equal(sent.HeadersConfig.Headers, []string{"CloudFront-Viewer-Address", "CloudFront-Forwarded-Proto"}) {
			t.Errorf("%s forwards %+v", path.Pattern, sent)
		}
	})
}

// AWS checks these quotas only during a deployment.
func TestFourMastersFitCloudFrontsQuotas(t *testing.T) {
	const policiesInAnAccount, keysInAPolicy = 20, 10
	if n := count(custom.service, "CloudFront::CachePolicy"); 4*n > policiesInAnAccount {
		t.Errorf("a master has %d cache policies", n)
	}
	for _, row := range routes.All() {
		for _, path := range row.Paths {
			if path.Cache != nil && len(path.Cache.Query) > keysInAPolicy {
				t.Errorf("%s is cached by %d query keys", path.Pattern, len(path.Cache.Query))
			}
		}
	}
}

func TestErrorsAreNeitherKeptNorReplacedAtTheEdge(t *testing.T) {
	var untouched []int
	for _, e := range standard.distribution(t).CustomErrorResponses {
		if e.ErrorCachingMinTTL != nil && *e.ErrorCachingMinTTL == 0 && e.ResponsePagePath == "" {
			untouched = append(untouched, e.ErrorCode)
		}
	}
	for _, status := range []int{404, 500, 502, 503, 504} {
		if !slices.Contains(untouched, status) {
			t.Errorf("a %d would be kept for 10 s", status)
		}
	}
}

func TestTheEdgeHasNoIPv6AndNoAccessLog(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, d deployment) {
		if edge := d.distribution(t); edge.IPV6Enabled || edge.Logging != "" {
			t.Errorf("IPv6: %v; logging: %s", edge.IPV6Enabled, edge.Logging)
		}
	})
}

func TestCloudFrontSendsTheNewestSecretOverTLSOnceTheFunctionsAcceptIt(t *testing.T) {
	const newest = `{"Fn::Select":[0,{"Fn::Split":[",",{"Ref":"OriginSecret"}]}]}`
	for _, o := range standard.distribution(t).Origins {
		if len(o.OriginCustomHeaders) != 1 || o.OriginCustomHeaders[0].HeaderName != lambda.OriginHeader ||
			o.OriginCustomHeaders[0].HeaderValue != newest ||
			o.CustomOriginConfig.OriginProtocolPolicy != "https-only" || o.OriginAccessControlID != "" {
			t.Errorf("got %+v", o)
		}
	}
	after := only[struct{}](t, standard.service, "CloudFront::Distribution").DependsOn
	for _, url := range all[functionURL](standard.service, "Lambda::Url") {
		if f := url.Properties.TargetFunctionArn.target(); !slices.Contains(after, f) {
			t.Errorf("the distribution may be updated before %s", f)
		}
	}
}

// fromGlobalStack checks that a value is the output of a stack in us-east-1 that is
// deployed before the service, and returns the type of the resource behind it.
func fromGlobalStack(t *testing.T, value expression, name string, stack template) string {
	t.Helper()
	source := decode[map[string]struct{ StackName, OutputName, Region string }]([]byte(value))["Fn::GetStackOutput"]
	stacks := custom.manifest().Artifacts
	if source.StackName != name || source.Region != "us-east-1" ||
		!strings.HasSuffix(stacks[name].Environment, "/us-east-1") ||
		!slices.Contains(stacks["opence-eu-service"].Dependencies, name) {
		t.Errorf("%s comes from one of %+v", value, stacks)
	}
	return stack.Resources[stack.Outputs[source.OutputName].Value.target()].Type
}

func TestACustomDomainHasItsCertificateInTheGlobalRegionAndOnlyAnARecord(t *testing.T) {
	edge := custom.distribution(t)
	c := edge.ViewerCertificate
	if !slices.Equal(edge.Aliases, []string{"master.example.org"}) || c.MinimumProtocolVersion != "TLSv1.2_2021" {
		t.Errorf("aliases %v, certificate %+v", edge.Aliases, c)
	}
	kind := fromGlobalStack(t, c.AcmCertificateArn, "opence-eu-eu-west-1-certificate", custom.certificate)
	if kind != "AWS::CertificateManager::Certificate" {
		t.Errorf("the certificate is a %q", kind)
	}
	record := only[struct{ Type, Name string }](t, custom.service, "Route53::RecordSet").Properties
	if record.Type != "A" || record.Name != "master.example.org" {
		t.Errorf("the record is %+v", record)
	}
	if line := custom.service.Outputs["MastersLine"].Value; !line.has("https://master.example.org ") {
		t.Errorf("the line is %s", line)
	}
}

func TestTheWAFHasOneRateRuleThatAnswersWithTheProtocolsErrorBody(t *testing.T) {
	acl := only[struct {
		CustomResponseBodies map[string]struct{ Content string }
		Rules                []struct {
			Statement        struct{ RateBasedStatement struct{ Limit int } }
			VisibilityConfig struct{ SampledRequestsEnabled bool }
		}
	}](t, custom.waf, "WAFv2::WebACL").Properties
	var body protocol.ErrorBody
	err := json.Unmarshal([]byte(acl.CustomResponseBodies["refusal"].Content), &body)
	if err != nil || body.Error.Code != protocol.CodeRateLimited {
		t.Errorf("it answers %+v, %v", body, err)
	}
	if len(acl.Rules) != 1 || acl.Rules[0].Statement.RateBasedStatement.Limit != 600 ||
		acl.Rules[0].VisibilityConfig.SampledRequestsEnabled {
		t.Errorf("the rules are %+v", acl.Rules)
	}
	kind := fromGlobalStack(t, custom.distribution(t).WebACLID, "opence-eu-eu-west-1-waf", custom.waf)
	if kind != "AWS::WAFv2::WebACL" {
		t.Errorf("the distribution's web ACL is a %q", kind)
	}
}

func TestADeploymentLeavesTheEdgeAsItsSwitchSaysUnlessTheSettingsStopIt(t *testing.T) {
	if got := standard.distribution(t).Enabled; got != `{"Fn::Select":[0,{"Fn::Split":[",",{"Ref":"Enabled"}]}]}` ||
		standard.service.Parameters["Enabled"].Default != "/opence/main/ENABLED" {
		t.Errorf("by default, enabled is %s", got)
	}
	if got := custom.distribution(t).Enabled; got != "false" {
		t.Errorf("with stopped, enabled is %s", got)
	}
}
