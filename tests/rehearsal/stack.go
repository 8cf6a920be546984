//go:build full

package rehearsal

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/distribution/distributiontest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal/account"
	"github.com/opence-serverless/master/tests/rehearsal/cfn"
	"github.com/opence-serverless/master/tests/rehearsal/edge"
)

// Name is the name of every rehearsed master. Each has an account to itself.
const Name ssm.Stack = "rehearsal"

// Options say what to deploy.
type Options struct {
	Stack   []string // lines of the settings file's [stack] table
	Master  []string // its [master] table, each as NAME=value without MASTER_
	Secrets map[config.Name]string
	// Edit changes the templates before they are deployed.
	Edit func(*cfn.Deployment)
}

// Stack is a rehearsed master. Its commands run with --stack, as the operator,
// and its URL is the edge's, by HTTPS.
type Stack struct {
	*blackbox.Master
	PlainURL string       // the edge, by plain HTTP
	HTTP     *http.Client // trusts the edge, and follows no redirect
	TrustEnv string       // the variable that makes a process trust any stack's edge
	// Prober is the ECS task, or nil if the stack has none.
	Prober *Task

	account    *account.Account
	endpoint   string
	taken      int // how many of the calls TakeRefused has looked at
	deployment *cfn.Deployment
	tables     dynamo.Tables
	functions  []*function
	edge       atomic.Pointer[edge.Edge]
}

// Deploy returns a master that is running.
func Deploy(t testing.TB, o Options) *Stack {
	t.Helper()
	s := New(t)
	s.Deploy(o)
	return s
}

// New returns a master that has a URL and a key, and is not deployed yet.
func New(t testing.TB) *Stack {
	t.Helper()
	s := &Stack{account: account.New(), Master: &blackbox.Master{
		T: t, Dir: t.TempDir(), Key: protocol.GenerateKey(), Flags: []string{"--stack", string(Name)},
	}}
	// The first to be registered, and so the last to run.
	t.Cleanup(func() {
		for _, call := range s.TakeRefused() {
			t.Errorf("%s was refused a call of %s: %s", call.Caller, call.Operation, call.Refusal)
		}
	})
	front := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e := s.edge.Load(); e != nil && s.account.Edge.Enabled() {
			e.ServeHTTP(w, r)
			return
		}
		http.Error(w, "this master is not deployed yet, or is turned off", http.StatusServiceUnavailable)
	})
	aws, secure, plain := httptest.NewServer(s.account), httptest.NewTLSServer(front), httptest.NewServer(front)
	for _, server := range []*httptest.Server{aws, secure, plain} {
		t.Cleanup(server.Close)
	}
	roots := filepath.Join(s.Dir, "edge.pem")
	s.check(os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))

	s.endpoint, s.URL, s.PlainURL, s.TrustEnv = aws.URL, secure.URL, plain.URL, "SSL_CERT_FILE="+roots
	s.Environ = s.environOf(account.Operator)
	s.HTTP = secure.Client()
	s.HTTP.Timeout = 10 * time.Minute // a first request waits for the compiler
	s.HTTP.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return s
}

// Deploy stores what make deploy stores, and then makes what the templates describe.
func (s *Stack) Deploy(o Options) {
	s.T.Helper()
	s.SetSecret(config.Key, s.Key.KeyFile())
	s.SetSecret(config.PublicKey, s.Key.Public().String())
	s.SetSecret(ssm.OriginSecret, rand.Text())
	s.check(ssm.EnsureSwitch(s.T.Context(), s.VaultAs(account.Operator)))
	for name, value := range o.Secrets {
		s.SetSecret(name, value)
	}
	s.Start(Synthesize(s.T, o, account.Region), o.Edit)
}

// Start makes what the templates describe, after edit has changed them if it is not nil.
// The parameters that they read must be stored already.
func (s *Stack) Start(templates Templates, edit func(*cfn.Deployment)) {
	s.T.Helper()
	s.deployment = &cfn.Deployment{
		Account: account.ID, Region: account.Region, Domain: s.URL[len("https://"):], Parameter: s.plainParameter,
	}
	for stack, text := range templates {
		s.deployment.Templates = append(s.deployment.Templates, must(cfn.Parse(stack, text))(s))
	}
	if edit != nil {
		edit(s.deployment)
	}
	s.makeTables()
	s.makeParameters()
	s.makeFunctions()
	s.DeployEdge()
	s.startTask()
}

// Client returns a client of the master that signs with key.
func (s *Stack) Client(key protocol.SecretKey) *client.Client {
	c := s.Master.Client(key)
	c.HTTP = s.HTTP
	return c
}

// Account returns the stand-in for SSM and DynamoDB.
func (s *Stack) Account() *account.Account { return s.account }

// Calls returns every call to AWS so far.
func (s *Stack) Calls() []account.Call { return s.account.Calls() }

// TakeRefused returns the calls refused since it was last called. They no longer fail the test.
func (s *Stack) TakeRefused() []account.Call {
	recent := s.Calls()[s.taken:]
	s.taken += len(recent)
	return slices.DeleteFunc(recent, func(c account.Call) bool { return c.Refusal == "" })
}

func (s *Stack) check(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// must(f())(s) returns f's value, or fails the test of s with f's error.
func must[T any](value T, err error) func(*Stack) T {
	return func(s *Stack) T {
		s.T.Helper()
		s.check(err)
		return value
	}
}

// propertiesByRef returns the properties of every resource of a type, by what Ref gives for it.
func propertiesByRef[T any](s *Stack, kind string, read func(cfn.Resource) (T, error)) map[string]T {
	s.T.Helper()
	all := map[string]T{}
	for _, r := range s.deployment.Resources(kind) {
		all[must(r.Attribute(cfn.Ref))(s)] = must(read(r))(s)
	}
	return all
}

// DeployEdge makes the distribution match its template, as a deployment that changes it does.
func (s *Stack) DeployEdge() {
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
	s.account.Edge.SetEnabled(bool(c.Enabled))
}

// Edge returns the stand-in for the distribution's switch, the metrics and the alarms' mail.
func (s *Stack) Edge() *distributiontest.Server { return s.account.Edge }

// Invalidate empties the edge's cache.
func (s *Stack) Invalidate() { s.edge.Load().Invalidate() }
