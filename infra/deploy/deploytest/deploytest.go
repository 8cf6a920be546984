// Package deploytest stands in for the parts of an AWS account that make deploy and the CDK's command
// line call. It follows AWS's documentation, checks no signature, and refuses any call that it doesn't know.
package deploytest

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config/ssm/ssmtest"
)

// AccountID is the account's id.
const AccountID = "111111111111"

// Account is an HTTP server, for AWS_ENDPOINT_URL. As HTTPS_PROXY too, it fails the test
// of a process that would call any other host. Change its fields only between calls.
type Account struct {
	URL string
	// Parameters is SSM, and Storage answers the calls of SSM and DynamoDB. All regions share them.
	Parameters *ssmtest.Server
	Storage    http.Handler

	// PinnedTo is the only region that has regional services, as on AWS's newer accounts, or "".
	PinnedTo string
	// Denied are the services that refuse every call, by their names in a signature.
	Denied                                []string
	SignedOut, NoFunctionURLs, OnFreePlan bool
	HasECSRole                            bool
	// Concurrency is Lambda's quota, of which other apps have reserved ReservedByOthers.
	Concurrency, ReservedByOthers int
	QuotaRequests                 []QuotaRequest
	Budgets                       map[string]Budget
	// Stacks are keyed by region, a space and name.
	Stacks map[string]*Stack
	// Apply, if set, makes what a stack's new template describes. An error rolls the stack back.
	Apply func(stack string, template []byte) error

	t        testing.TB
	mu       sync.Mutex
	changes  []string
	deleted  []*Stack
	objects  map[string][]byte
	registry *httptest.Server
}

// New returns an empty account with AWS's default quotas.
func New(t testing.TB) *Account {
	a := &Account{
		Parameters: ssmtest.New(), Concurrency: 1000, Budgets: map[string]Budget{}, Stacks: map[string]*Stack{},
		t: t, objects: map[string][]byte{},
	}
	a.Storage = a.Parameters
	server := httptest.NewServer(http.HandlerFunc(a.serve))
	a.URL, a.registry = server.URL, httptest.NewServer(a.newRegistry())
	t.Cleanup(server.Close)
	t.Cleanup(a.registry.Close)
	return a
}

// TakeChanges returns what has been made, changed or deleted since it was last called.
func (a *Account) TakeChanges() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	changes := a.changes
	a.changes = nil
	return changes
}

func (a *Account) noteChange(format string, args ...any) {
	a.changes = append(a.changes, fmt.Sprintf(format, args...))
}

// call is one request, and the way to answer it.
type call struct {
	*http.Request
	w                          http.ResponseWriter
	service, region, operation string
}

var (
	signature      = regexp.MustCompile(`Credential=[^/]+/\d+/([^/]+)/([^/]+)/`)
	globalServices = []string{"sts", "iam", "budgets", "freetier"}
)

func (a *Account) serve(w http.ResponseWriter, r *http.Request) {
	signed := signature.FindStringSubmatch(r.Header.Get("Authorization"))
	if signed == nil || !strings.HasPrefix(r.RequestURI, "/") {
		a.t.Errorf("a process tried to call %s %s", r.Method, r.Host)
		http.Error(w, "only the stand-in may be called", http.StatusForbidden)
		return
	}
	c := call{Request: r, w: w, region: signed[1], service: signed[2]}
	_, c.operation, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		c.operation = r.FormValue("Action")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	outside := a.PinnedTo != "" && c.region != a.PinnedTo && !slices.Contains(globalServices, c.service)
	switch {
	case a.SignedOut:
		c.refuse("InvalidClientTokenId", "The security token included in the request is invalid.")
	case outside || slices.Contains(a.Denied, c.service):
		c.refuse("AccessDeniedException", "explicit deny in a service control policy")
	case !a.answer(c):
		a.t.Errorf("the stand-in lacks %s %s: %s %s", c.service, c.operation, r.Method, r.URL)
		c.refuse("InvalidAction", "the stand-in lacks this call")
	}
}

// answer returns false for a call that it doesn't know.
func (a *Account) answer(c call) bool {
	switch c.service {
	case "ssm", "dynamodb":
		if c.operation == "PutParameter" || c.operation == "DeleteParameter" {
			a.noteChange("%s", c.operation)
		}
		a.Storage.ServeHTTP(c.w, c.Request)
		return true
	case "cloudformation":
		return a.cloudFormation(c)
	case "s3":
		return a.s3(c)
	case "budgets":
		return a.budgets(c)
	}
	return a.smallServices(c)
}

// QuotaRequest is a request to Service Quotas.
type QuotaRequest struct {
	ServiceCode, QuotaCode, Status string
	DesiredValue                   float64
}

func (a *Account) smallServices(c call) bool {
	switch c.service + " " + c.operation {
	case "sts GetCallerIdentity":
		c.writeXML("<Account>%[1]s</Account><Arn>arn:aws:iam::%[1]s:user/operator</Arn>", AccountID)
	case "sts AssumeRole":
		c.writeXML("<Credentials><AccessKeyId>role</AccessKeyId><SecretAccessKey>unchecked</SecretAccessKey>"+
			"<SessionToken>unchecked</SessionToken><Expiration>%s</Expiration></Credentials>",
			time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	case "iam CreateServiceLinkedRole":
		if a.HasECSRole || c.FormValue("AWSServiceName") != "ecs.amazonaws.com" {
			c.refuse("InvalidInput", "the role's name has been taken")
			break
		}
		a.HasECSRole = true
		a.noteChange("made ECS's role")
		c.writeXML("")
	case "lambda ":
		fmt.Fprintf(c.w, `{"AccountLimit":{"ConcurrentExecutions":%d,"UnreservedConcurrentExecutions":%d}}`,
			a.Concurrency, a.Concurrency-a.reserved())
		return strings.Contains(c.URL.Path, "account-settings")
	case "servicequotas ListRequestedServiceQuotaChangeHistoryByQuota":
		c.writeJSON(struct{ RequestedQuotas []QuotaRequest }{a.QuotaRequests})
	case "servicequotas RequestServiceQuotaIncrease":
		request := QuotaRequest{Status: "PENDING"}
		a.readJSON(c, &request)
		if slices.Contains(a.QuotaRequests, request) {
			c.refuse("ResourceAlreadyExistsException", "only one open request is allowed")
			break
		}
		a.QuotaRequests = append(a.QuotaRequests, request)
		c.writeJSON(struct{}{})
	case "freetier GetAccountPlanState":
		fmt.Fprintf(c.w, `{"accountPlanType":%q}`, map[bool]string{true: "FREE", false: "PAID"}[a.OnFreePlan])
	case "ecr GetAuthorizationToken":
		fmt.Fprintf(c.w, `{"authorizationData":[{"authorizationToken":%q,"proxyEndpoint":%q}]}`, registryToken, a.registry.URL)
	default:
		return false
	}
	return true
}

// Budget is what CreateBudget was given.
type Budget struct {
	Budget struct {
		BudgetName  string
		BudgetLimit struct{ Amount, Unit string }
		CostTypes   struct{ IncludeCredit *bool }
	}
	NotificationsWithSubscribers []struct {
		Notification struct{ NotificationType string }
		Subscribers  []struct{ Address string }
	}
}

func (a *Account) budgets(c call) bool {
	var in struct {
		Budget
		BudgetName string
	}
	a.readJSON(c, &in)
	name := in.BudgetName + in.Budget.Budget.BudgetName
	found, exists := a.Budgets[name]
	switch {
	case c.operation == "CreateBudget" && exists:
		c.refuse("DuplicateRecordException", "the budget exists")
	case c.operation == "CreateBudget":
		a.Budgets[name] = in.Budget
		a.noteChange("made the budget")
	case !exists:
		c.refuse("NotFoundException", "the budget doesn't exist")
	case c.operation == "DescribeBudget":
		found.Budget.BudgetLimit.Amount += ".0"
		c.writeJSON(found)
	case c.operation == "DescribeSubscribersForNotification":
		c.writeJSON(found.NotificationsWithSubscribers[0])
	case c.operation == "DeleteBudget":
		delete(a.Budgets, name)
		a.noteChange("deleted the budget")
	default:
		return false
	}
	return true
}

func (a *Account) readJSON(c call, into any) {
	if err := json.NewDecoder(c.Body).Decode(into); err != nil {
		a.t.Errorf("%s: %v", c.operation, err)
	}
}

func (c call) writeJSON(answer any) { _ = json.NewEncoder(c.w).Encode(answer) } // the client reports a failed write

func (c call) writeXML(format string, args ...any) {
	fmt.Fprintf(c.w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>",
		c.operation, fmt.Sprintf(format, args...))
}

func (c call) refuse(code, message string) {
	c.w.Header().Set("X-Amzn-ErrorType", code)
	c.w.WriteHeader(http.StatusBadRequest)
	switch {
	case c.service == "s3":
		fmt.Fprintf(c.w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, escape(message))
	case c.Form.Has("Action"):
		fmt.Fprintf(c.w, "<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>",
			code, escape(message))
	default:
		fmt.Fprintf(c.w, `{"__type":%q,"message":%q}`, code, message)
	}
}

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder never fails
	return escaped.String()
}
