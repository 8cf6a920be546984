// Package account stands in for an AWS account's DynamoDB (with minidyn), SSM and
// Lambda's Invoke, at one endpoint. It checks each call against its caller's policy, and
// records it.
//
// The access key id names the caller. Signatures are not checked.
package account

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/truora/minidyn/server"

	"github.com/opence-serverless/master/shared/config/ssm/ssmtest"
	"github.com/opence-serverless/master/shared/distribution/distributiontest"
	"github.com/opence-serverless/master/tests/rehearsal/iam"
)

// The account's id and region.
const (
	ID     = "111111111111"
	Region = "us-east-1"
)

// Operator is the caller who may do anything.
const Operator = "operator"

// ARN returns the ARN of one of the account's resources.
func ARN(service, resource string) string {
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, Region, ID, resource)
}

// Service is what a call was to.
type Service string

// The services. OtherService is any other, on AWS or not, and is always refused.
const (
	DynamoDB     Service = "dynamodb"
	SSM          Service = "ssm"
	Lambda       Service = "lambda"
	CloudFront   Service = "cloudfront"
	CloudWatch   Service = "monitoring"
	SNS          Service = "sns"
	OtherService Service = "elsewhere"
)

// Call is one recorded call to AWS.
type Call struct {
	Caller    string
	Service   Service
	Operation string
	Needs     []iam.Request
	Refusal   string // "" if the call was allowed
}

// Account is an http.Handler, for AWS_ENDPOINT_URL. As HTTPS_PROXY too, it
// catches whatever a process would send beyond loopback.
type Account struct {
	Parameters *ssmtest.Server
	// Edge holds the distribution's switch, the metrics and the alarms' mail.
	Edge     *distributiontest.Server
	dynamoDB http.Handler
	// StartFunction gives an event to the Lambda function with the given ARN, and doesn't wait for it.
	StartFunction func(arn string, event []byte)
	// CallFunction waits for its answer.
	CallFunction func(arn string, event []byte) ([]byte, error)

	mu       sync.Mutex
	policies map[string]iam.Policy
	calls    []Call
}

// New returns an empty account.
func New() *Account {
	return &Account{
		Parameters: ssmtest.New(), Edge: distributiontest.New(), dynamoDB: server.NewServer(),
		policies: map[string]iam.Policy{},
	}
}

// Grant sets what a caller may do.
func (a *Account) Grant(caller string, policy iam.Policy) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.policies[caller] = policy
}

// Calls returns every call so far.
func (a *Account) Calls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

func (a *Account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the caller has gone
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	call := a.authorize(parseCall(r, body))
	switch {
	case call.Refusal != "":
		refuse(w, call.Refusal)
	case call.Service == SSM:
		a.Parameters.ServeHTTP(w, r)
	case call.Service == CloudFront, call.Service == CloudWatch, call.Service == SNS:
		a.Edge.ServeHTTP(w, r)
	case call.Service == Lambda && r.Header.Get("X-Amz-Invocation-Type") != "Event":
		answer, err := a.CallFunction(call.Needs[0].Resource, body)
		if err != nil {
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
		}
		_, _ = w.Write(answer) // the caller may have gone
	case call.Service == Lambda:
		a.StartFunction(call.Needs[0].Resource, body)
		w.WriteHeader(http.StatusAccepted)
	default:
		a.dynamoDB.ServeHTTP(w, r)
	}
}

var credential = regexp.MustCompile(`Credential=([^/]+)/\d+/` + Region + `/(\w+)/`)

// parseCall says who calls what, and which permissions that takes.
func parseCall(r *http.Request, body []byte) Call {
	signed := credential.FindStringSubmatch(r.Header.Get("Authorization"))
	if signed == nil || !strings.HasPrefix(r.RequestURI, "/") {
		proxied := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
		caller, _, _ := proxied.BasicAuth()
		return Call{
			Caller: caller, Service: OtherService, Operation: r.Method + " " + r.Host,
			Refusal: "nothing may leave the rehearsal",
		}
	}
	call := Call{Caller: signed[1], Service: Service(signed[2])}
	_, call.Operation, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	var err error
	switch call.Service {
	case DynamoDB:
		call.Needs, err = dynamoDBNeeds(call.Operation, body)
	case SSM:
		call.Needs, err = ssmNeeds(call.Operation, body)
	case Lambda:
		call.Operation = "Invoke"
		call.Needs, err = lambdaNeeds(r)
	case CloudFront, CloudWatch, SNS:
		need := ceilingNeeds(call.Service, r, body)
		_, call.Operation, _ = strings.Cut(need.Action, ":")
		call.Needs = []iam.Request{need}
	default:
		call.Service, err = OtherService, fmt.Errorf("the rehearsal has no %s", call.Service)
	}
	if err != nil {
		call.Refusal = err.Error()
	}
	return call
}

// authorize records the call, with a refusal if its caller's policy doesn't allow it.
func (a *Account) authorize(call Call) Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, need := range call.Needs {
		if call.Caller != Operator && !a.policies[call.Caller].Allows(need) {
			call.Refusal = fmt.Sprintf("no policy of %s allows %s", call.Caller, need)
		}
	}
	a.calls = append(a.calls, call)
	return call
}

func refuse(w http.ResponseWriter, message string) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(struct { // the caller may have gone
		Type    string `json:"__type"`
		Message string `json:"message"`
	}{"AccessDeniedException", message})
}
