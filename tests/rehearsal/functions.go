//go:build full

package rehearsal

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal/cfn"
	"github.com/opence-serverless/master/tests/rehearsal/edge"
)

// function is one Lambda function. A row of the route table may have two: one
// with a URL, and one with a schedule.
type function struct {
	emulatorPool
	row, arn string
	domain   string // of its URL
	event    string // that its schedule sends
}

func (s *Stack) makeFunctions() {
	s.T.Helper()
	for _, r := range s.deployment.Resources("AWS::Lambda::Function") {
		properties := must(cfn.Properties[struct {
			Role                string
			Timeout, MemorySize int
			Environment         struct{ Variables map[string]string }
		}](r))(s)
		main := r.Metadata(assets.MainMetadata)
		if main == "" {
			s.T.Fatalf("the function %s names no main package", r.ID)
		}
		f := &function{row: path.Base(path.Dir(main)), arn: must(r.Attribute("Arn"))(s)}
		f.t, f.dir, f.main = s.T, s.Dir, main
		for name, value := range properties.Environment.Variables {
			f.environ = append(f.environ, name+"="+value)
		}
		f.environ = slices.Concat(f.environ, s.environOf(f.row), []string{
			"AWS_LAMBDA_FUNCTION_NAME=" + r.ID,
			"MASTER_PROBE_LISTEN=127.0.0.1:0",
			fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", properties.Timeout),
			fmt.Sprint("AWS_LAMBDA_FUNCTION_MEMORY_SIZE=", properties.MemorySize),
		})
		s.assumeRole(f.row, properties.Role, "lambda.amazonaws.com")
		s.findURL(f)
		s.findSchedule(f)
		s.functions = append(s.functions, f)
	}
	s.account.StartFunction, s.account.CallFunction = s.startFunction, s.callFunction
}

// callFunction is Lambda's synchronous call.
func (s *Stack) callFunction(arn string, event []byte) ([]byte, error) {
	for _, f := range s.functions {
		if f.arn == arn {
			return f.invoke(s.T.Context(), event)
		}
	}
	return nil, fmt.Errorf("the stack has no function %s", arn)
}

// startFunction is Lambda's asynchronous call. It returns before an emulator has started, since its caller
// waits only briefly. The test waits for the function before it ends.
func (s *Stack) startFunction(arn string, event []byte) {
	at := slices.IndexFunc(s.functions, func(f *function) bool { return f.arn == arn })
	if at < 0 {
		s.T.Errorf("the stack has no function %s", arn)
		return
	}
	f := s.functions[at]
	f.background.Go(func() {
		if _, err := f.invoke(s.T.Context(), event); err != nil {
			s.T.Errorf("%s: %v", f.row, err)
		}
	})
	s.T.Cleanup(f.background.Wait)
}

// findURL notes the function's URL, if it is one that CloudFront can call.
func (s *Stack) findURL(f *function) {
	s.T.Helper()
	for _, r := range s.deployment.Resources("AWS::Lambda::Url") {
		u := must(cfn.AllProperties[struct{ TargetFunctionArn, AuthType, InvokeMode string }](r))(s)
		if u.TargetFunctionArn == f.arn && u.AuthType == "NONE" && u.InvokeMode != "RESPONSE_STREAM" &&
			s.permits(f, "*", "lambda:InvokeFunctionUrl") && s.permits(f, "*", "lambda:InvokeFunction") {
			f.domain = must(url.Parse(must(r.Attribute("FunctionUrl"))(s)))(s).Host
		}
	}
}

// findSchedule notes the event of a rule that may call the function.
func (s *Stack) findSchedule(f *function) {
	s.T.Helper()
	for _, rule := range propertiesByRef(s, "AWS::Events::Rule", cfn.Properties[struct {
		ScheduleExpression, State string
		Targets                   []struct{ Arn, Input string }
	}]) {
		for _, target := range rule.Targets {
			if target.Arn == f.arn && rule.ScheduleExpression != "" && rule.State != "DISABLED" &&
				s.permits(f, "events.amazonaws.com", "lambda:InvokeFunction") {
				f.event = target.Input
			}
		}
	}
}

// RunJob sends a function its schedule's event, and returns the job's error.
// Jobs run only through this call.
func (s *Stack) RunJob(row string) error {
	for _, f := range s.functions {
		if f.row == row && f.event != "" {
			_, err := f.invoke(s.T.Context(), []byte(f.event))
			return err
		}
	}
	return fmt.Errorf("the stack has no schedule for %s", row)
}

// BuildFunctions builds the binaries of the named functions, and of the standby with publish, which starts it.
func (s *Stack) BuildFunctions(rows ...string) {
	s.T.Helper()
	for _, f := range s.functions {
		if slices.Contains(rows, f.row) || f.row == routes.Standby.Name && slices.Contains(rows, routes.Publish.Name) {
			blackbox.Build(s.T, f.main)
		}
	}
}

// Log returns what the functions have printed.
func (s *Stack) Log() string {
	var log strings.Builder
	for _, f := range s.functions {
		log.WriteString(f.output())
	}
	return log.String()
}

// FunctionURLs returns each function's own URL, which bypasses the edge, by the function's name.
func (s *Stack) FunctionURLs() map[string]edge.FunctionURL {
	urls := map[string]edge.FunctionURL{}
	for _, f := range s.functions {
		if f.domain != "" {
			urls[f.row] = edge.FunctionURL{Domain: f.domain, Invoke: f.invoke}
		}
	}
	return urls
}
