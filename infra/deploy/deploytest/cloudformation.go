package deploytest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/infra/assets"
)

// BootstrapVersion is the parameter that cdk bootstrap leaves.
const BootstrapVersion = "/cdk-bootstrap/" + assets.BootstrapQualifier + "/version"

const bootstrapStack = "CDKToolkit"

// Stack is a CloudFormation stack. Each operation on it ends at once.
type Stack struct {
	Status    string
	Protected bool
	Template  []byte

	id, name, region string
	parameters       map[string]string // the values of those that come from SSM
	tags             string            // as XML
	failure          string
	pending          *Stack // what its change set would make of it
}

// template is what the stand-in reads of a template in JSON.
type template struct {
	Parameters map[string]struct{ Type, Default string }
	Resources  map[string]struct {
		Type       string
		Properties struct {
			ReservedConcurrentExecutions int
			Code                         struct{ S3Key string }
		}
	}
}

func (s *Stack) template() (t template) {
	_ = json.Unmarshal(s.Template, &t) // the CDK's own template is YAML, and has nothing to check
	return t
}

func (a *Account) reserved() int {
	total := a.ReservedByOthers
	for _, stack := range a.Stacks {
		for _, resource := range stack.template().Resources {
			total += resource.Properties.ReservedConcurrentExecutions
		}
	}
	return total
}

// findStack finds a stack by its name or its id. A deleted one is found only by its id.
func (a *Account) findStack(c call) *Stack {
	name := c.FormValue("StackName")
	for _, stack := range slices.Concat(slices.Collect(maps.Values(a.Stacks)), a.deleted) {
		if stack.id != "" && (stack.id == name || stack.id+"/change" == c.FormValue("ChangeSetName")) {
			return stack
		}
	}
	stack := a.Stacks[c.region+" "+name]
	if stack != nil {
		stack.name, stack.region = name, c.region
	}
	return stack
}

func (a *Account) cloudFormation(c call) bool {
	stack := a.findStack(c)
	switch {
	case c.operation == "DescribeType" && a.NoFunctionURLs:
		c.refuse("TypeNotFoundException", "no such type")
	case c.operation == "DescribeType":
		c.writeXML("")
	case c.operation == "CreateChangeSet":
		a.createChangeSet(c, stack)
	case stack == nil:
		c.refuse("ValidationError", "Stack with id "+c.FormValue("StackName")+" does not exist")
	default:
		return a.onStack(c, stack)
	}
	return true
}

func (a *Account) onStack(c call, s *Stack) bool {
	switch c.operation {
	case "DescribeStacks":
		c.writeXML("<Stacks><member><StackId>%s</StackId><StackName>%s</StackName><StackStatus>%s</StackStatus>"+
			"<EnableTerminationProtection>%t</EnableTerminationProtection><Tags>%s</Tags>%s</member></Stacks>",
			s.id, s.name, s.Status, s.Protected, s.tags, a.outputs(s))
	case "GetTemplate":
		c.writeXML("<TemplateBody>%s</TemplateBody>", escape(string(s.Template)))
	case "DescribeStackResources", "ListStackResources":
		var members strings.Builder
		for id, resource := range s.template().Resources {
			fmt.Fprintf(&members, "<member><ResourceType>%s</ResourceType><PhysicalResourceId>%s-%[3]s</PhysicalResourceId>"+
				"<LogicalResourceId>%[3]s</LogicalResourceId></member>", resource.Type, s.name, id)
		}
		c.writeXML("<StackResources>%[1]s</StackResources><StackResourceSummaries>%[1]s</StackResourceSummaries>", &members)
	case "DescribeStackEvents":
		c.writeXML("<StackEvents>%s</StackEvents>", s.events())
	case "DescribeChangeSet":
		s.describeChangeSet(c)
	case "DeleteChangeSet":
		s.pending = nil
		c.writeXML("")
	case "ExecuteChangeSet":
		a.execute(s)
		c.writeXML("")
	case "UpdateTerminationProtection":
		s.Protected = c.FormValue("EnableTerminationProtection") == "true"
		a.noteChange("set the protection of %s", s.name)
		c.writeXML("")
	case "DeleteStack":
		if s.Protected {
			c.refuse("ValidationError", "Stack ["+s.name+"] cannot be deleted while TerminationProtection is enabled")
			break
		}
		delete(a.Stacks, s.region+" "+s.name)
		s.Status, a.deleted = "DELETE_COMPLETE", append(a.deleted, s)
		a.noteChange("deleted %s", s.name)
		c.writeXML("")
	default:
		return false
	}
	return true
}

func (a *Account) outputs(s *Stack) string {
	if s.name != bootstrapStack || !a.isBootstrapped() {
		return ""
	}
	const output = "<member><OutputKey>%s</OutputKey><OutputValue>%s</OutputValue></member>"
	return "<Outputs>" + fmt.Sprintf(output, "BootstrapVersion", a.Parameters.Get(BootstrapVersion).Value) + "</Outputs>"
}

func (s *Stack) events() string {
	if s.failure == "" {
		return ""
	}
	return fmt.Sprintf("<member><EventId>1</EventId><StackId>%s</StackId><StackName>%s</StackName>"+
		"<LogicalResourceId>Resource</LogicalResourceId><ResourceType>AWS::StandIn::Resource</ResourceType>"+
		"<ResourceStatus>CREATE_FAILED</ResourceStatus><ResourceStatusReason>%s</ResourceStatusReason>"+
		"<Timestamp>%s</Timestamp></member>", s.id, s.name, escape(s.failure), time.Now().UTC().Format(time.RFC3339Nano))
}

func (a *Account) createChangeSet(c call, s *Stack) {
	next := &Stack{Template: []byte(c.FormValue("TemplateBody")), parameters: map[string]string{}}
	if from, err := url.Parse(c.FormValue("TemplateURL")); err == nil && from.Path != "" {
		next.Template = a.objects[from.Path]
	}
	for id, parameter := range next.template().Parameters {
		stored := a.Parameters.Get(parameter.Default)
		if strings.HasPrefix(parameter.Type, "AWS::SSM::") && stored.Type != "String" {
			c.refuse("ValidationError", "Unable to fetch parameters ["+parameter.Default+"] from parameter store")
			return
		}
		next.parameters[id] = stored.Value
	}
	for i := 1; c.Form.Has(fmt.Sprintf("Tags.member.%d.Key", i)); i++ {
		next.tags += fmt.Sprintf("<member><Key>%s</Key><Value>%s</Value></member>",
			c.FormValue(fmt.Sprintf("Tags.member.%d.Key", i)), c.FormValue(fmt.Sprintf("Tags.member.%d.Value", i)))
	}
	switch {
	case len(next.Template) == 0:
		c.refuse("ValidationError", "the template was not uploaded")
		return
	case s == nil:
		s = &Stack{Status: "REVIEW_IN_PROGRESS", name: c.FormValue("StackName"), region: c.region}
		a.Stacks[s.region+" "+s.name] = s
	case strings.HasPrefix(s.Status, "ROLLBACK_"):
		c.refuse("ValidationError", "Stack:"+s.id+" is in "+s.Status+" state and can not be updated.")
		return
	}
	if s.id == "" {
		s.id = fmt.Sprintf("arn:aws:cloudformation:%s:%s:stack/%s/%s", s.region, AccountID, s.name, rand.Text())
	}
	s.pending = next
	c.writeXML("<Id>%[1]s/change</Id><StackId>%[1]s</StackId>", s.id)
}

func (s *Stack) describeChangeSet(c call) {
	if s.pending == nil {
		c.refuse("ChangeSetNotFound", "ChangeSet does not exist")
		return
	}
	state := "<Status>CREATE_COMPLETE</Status><ExecutionStatus>AVAILABLE</ExecutionStatus>" +
		"<Changes><member><Type>Resource</Type></member></Changes>"
	if bytes.Equal(s.pending.Template, s.Template) && maps.Equal(s.pending.parameters, s.parameters) {
		state = "<Status>FAILED</Status><StatusReason>The submitted information didn't contain changes. " +
			"Submit different information to create a change set.</StatusReason>"
	}
	c.writeXML("<ChangeSetId>%[1]s/change</ChangeSetId><ChangeSetName>cdk-deploy-change-set</ChangeSetName>"+
		"<StackId>%[1]s</StackId><StackName>%[2]s</StackName>%[3]s", s.id, s.name, state)
}

func (a *Account) execute(s *Stack) {
	before, next := *s, s.pending
	s.Template, s.parameters, s.tags, s.pending, s.failure = next.Template, next.parameters, next.tags, nil, ""
	err := a.build(s)
	done, undone := "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"
	if before.Status == "REVIEW_IN_PROGRESS" {
		done, undone = "CREATE_COMPLETE", "ROLLBACK_COMPLETE"
	}
	s.Status = done
	if err != nil {
		s.Template, s.parameters, s.Status, s.failure = before.Template, before.parameters, undone, err.Error()
	}
	a.noteChange("%s %s", s.name, s.Status)
}

var (
	imageDigest    = regexp.MustCompile(`@(sha256:[0-9a-f]{64})`)
	versionInStack = regexp.MustCompile(`(?s)/cdk-bootstrap/\$\{Qualifier\}/version.{0,40}?Value"?: "(\d+)"`)
)

// build refuses a template that names code that was not uploaded, or that reserves too much.
func (a *Account) build(s *Stack) error {
	if s.name == bootstrapStack {
		version := versionInStack.FindSubmatch(s.Template)
		if version == nil {
			return fmt.Errorf("the stand-in finds no version in the template of %s", s.name)
		}
		a.Parameters.Set(BootstrapVersion, string(version[1]))
		return nil
	}
	bucket := fmt.Sprintf("/cdk-%s-assets-%s-%s/", assets.BootstrapQualifier, AccountID, s.region)
	for id, resource := range s.template().Resources {
		if key := resource.Properties.Code.S3Key; key != "" && len(a.objects[bucket+key]) == 0 {
			return fmt.Errorf("the code of %s was not uploaded", id)
		}
	}
	for _, digest := range imageDigest.FindAllSubmatch(s.Template, -1) {
		if !a.HasImage(s.region, string(digest[1])) {
			return fmt.Errorf("the image %s was not pushed", digest[1])
		}
	}
	if reserved := a.reserved(); reserved > 0 && a.Concurrency-reserved < 100 {
		return fmt.Errorf("reserving %d of %d instances leaves fewer than 100", reserved, a.Concurrency)
	}
	if a.Apply == nil {
		return nil
	}
	return a.Apply(s.name, s.Template)
}
