//go:build full

package rehearsal

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/opence-serverless/master/tests/rehearsal/cfn"
	"github.com/opence-serverless/master/tests/rehearsal/edge"
)

func (s *Stack) makeEdge() {
	s.T.Helper()
	c := edge.Config{CachePolicies: map[string]edge.CachePolicy{}, RequestPolicies: map[string]edge.RequestPolicy{}}
	for _, d := range propertiesByRef(s, "AWS::CloudFront::Distribution", cfn.AllProperties[struct {
		DistributionConfig edge.Distribution
		Tags               json.RawMessage
	}]) {
		c.Distribution = d.DistributionConfig
	}
	for id, p := range propertiesByRef(s, "AWS::CloudFront::CachePolicy", cfn.AllProperties[struct {
		CachePolicyConfig edge.CachePolicy
	}]) {
		c.CachePolicies[id] = p.CachePolicyConfig
	}
	for id, p := range propertiesByRef(s, "AWS::CloudFront::OriginRequestPolicy", cfn.AllProperties[struct {
		OriginRequestPolicyConfig edge.RequestPolicy
	}]) {
		c.RequestPolicies[id] = p.OriginRequestPolicyConfig
	}
	origins := map[string]http.Handler{}
	for _, u := range s.FunctionURLs() {
		origins[u.Domain] = u
	}
	s.edge.Store(must(edge.New(c, origins, time.Now))(s))
}

// Invalidate empties the edge's cache.
func (s *Stack) Invalidate() { s.edge.Load().Invalidate() }
