package edge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Distribution is a template's DistributionConfig. It lacks the fields that the
// edge can't simulate, so a strict decoder refuses a template that has one.
type Distribution struct {
	Enabled              Flag
	Origins              []Origin
	DefaultCacheBehavior Behaviour
	CacheBehaviors       []Behaviour
	CustomErrorResponses []ErrorCaching

	// These change nothing that can be seen on loopback.
	Comment, HTTPVersion, IPV6Enabled, PriceClass, ViewerCertificate json.RawMessage
}

// Flag is a boolean, which CloudFormation also takes as a text.
type Flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flag) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(bytes.Trim(data, `"`), (*bool)(f))
}

// Origin is where a behaviour sends requests.
type Origin struct {
	ID, DomainName      string
	OriginCustomHeaders []struct{ HeaderName, HeaderValue string }

	CustomOriginConfig, ConnectionAttempts, ConnectionTimeout json.RawMessage
}

// Behaviour says what is done with some paths.
type Behaviour struct {
	PathPattern, TargetOriginID          string
	ViewerProtocolPolicy                 string
	AllowedMethods, CachedMethods        []string
	CachePolicyID, OriginRequestPolicyID string
	Compress                             bool
}

// ErrorCaching says how long an error is kept, at least.
type ErrorCaching struct{ ErrorCode, ErrorCachingMinTTL int }

// CachePolicy is a template's CachePolicyConfig.
type CachePolicy struct {
	Name, Comment              string
	MinTTL, DefaultTTL, MaxTTL int
	Key                        struct {
		Parts
		EnableAcceptEncodingGzip, EnableAcceptEncodingBrotli bool
	} `json:"ParametersInCacheKeyAndForwardedToOrigin"`
}

// RequestPolicy is a template's OriginRequestPolicyConfig.
type RequestPolicy struct {
	Name, Comment string
	Parts
}

// Parts chooses parts of a request.
type Parts struct {
	HeadersConfig struct {
		HeaderBehavior string
		Headers        []string
	}
	CookiesConfig struct {
		CookieBehavior string
		Cookies        []string
	}
	QueryStringsConfig struct {
		QueryStringBehavior string
		QueryStrings        []string
	}
}

func chosen(behaviour string, listed bool) bool {
	switch behaviour {
	case "all", "allViewer", "allViewerAndWhitelistCloudFront":
		return true
	case "allExcept":
		return !listed
	}
	return behaviour == "whitelist" && listed
}

func (p Parts) listsHeader(name string) bool {
	return slices.ContainsFunc(p.HeadersConfig.Headers, func(listed string) bool { return strings.EqualFold(listed, name) })
}

// choosesHeader reports whether a header that the viewer sent is chosen.
func (p Parts) choosesHeader(name string) bool {
	return chosen(p.HeadersConfig.HeaderBehavior, p.listsHeader(name))
}

// choosesGenerated reports whether a header that CloudFront generates is chosen.
func (p Parts) choosesGenerated(name string) bool {
	return p.listsHeader(name) != (p.HeadersConfig.HeaderBehavior == "allExcept")
}

func (p Parts) choosesCookie(name string) bool {
	return chosen(p.CookiesConfig.CookieBehavior, slices.Contains(p.CookiesConfig.Cookies, name))
}

func (p Parts) anyCookies() bool { return cmp.Or(p.CookiesConfig.CookieBehavior, "none") != "none" }

func (p Parts) choosesQuery(name string) bool {
	return chosen(p.QueryStringsConfig.QueryStringBehavior, slices.Contains(p.QueryStringsConfig.QueryStrings, name))
}

// The ids of AWS's managed policies that the edge knows.
const (
	CachingDisabled           = "4135ea2d-6df8-44a3-9df3-4b5a84be39ad"
	AllViewer                 = "216adef6-5c7f-47e4-b989-5492eafa07d3"
	AllViewerExceptHostHeader = "b689b0a8-53d0-40ab-baf2-68738e2966ac"
)

// Config is a distribution, and the template's own policies by their ids.
type Config struct {
	Distribution
	CachePolicies   map[string]CachePolicy
	RequestPolicies map[string]RequestPolicy
}

func (c Config) cachePolicy(id string) (CachePolicy, error) {
	policy, found := c.CachePolicies[id]
	if !found && id != CachingDisabled {
		return policy, fmt.Errorf("the edge knows no cache policy %q", id)
	}
	return policy, nil
}

func (c Config) requestPolicy(id string) (Parts, error) {
	var all Parts
	all.CookiesConfig.CookieBehavior, all.QueryStringsConfig.QueryStringBehavior = "all", "all"
	policy, found := c.RequestPolicies[id]
	switch {
	case found || id == "":
		return policy.Parts, nil
	case id == AllViewer:
		all.HeadersConfig.HeaderBehavior = "allViewer"
	case id == AllViewerExceptHostHeader:
		all.HeadersConfig.HeaderBehavior, all.HeadersConfig.Headers = "allExcept", []string{"Host"}
	default:
		return all, fmt.Errorf("the edge knows no origin request policy %q", id)
	}
	return all, nil
}
