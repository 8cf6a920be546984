package infra

import (
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/routes"
)

func TestOnlyTheCeilingMayChangeTheDistributionOrItsSwitch(t *testing.T) {
	var ceilingRole string
	for _, f := range all[lambdaFunction](standard.service, "Lambda::Function") {
		if f.Metadata.Main == assets.Main(routes.Ceiling) {
			ceilingRole = f.Properties.Role.target()
		}
	}
	var allowed []string
	for id, r := range standard.service.Resources {
		text := string(r.Properties)
		if strings.Contains(text, `"cloudfront:`) || strings.Contains(text, "ssm:PutParameter") {
			allowed = append(allowed, id)
		}
	}
	if !slices.Equal(allowed, []string{ceilingRole}) {
		t.Fatalf("%v may, and the ceiling's role is %q", allowed, ceilingRole)
	}
	r := standard.roleOf(t, routes.Ceiling)
	if !r.allows("cloudfront:UpdateDistribution", "EdgeDistribution0060737B", "") ||
		r.allows("cloudfront:UpdateDistribution", "another", "") ||
		!r.allows("ssm:PutParameter", "/opence/main/ENABLED", "") || r.allows("ssm:PutParameter", "/opence/main/KEY", "") {
		t.Errorf("its role is %+v", r)
	}
}

func TestTheCeilingWatchesEveryFunctionThatHasAURL(t *testing.T) {
	var resources expression
	for _, parameter := range all[struct{ Name, Value expression }](standard.service, "SSM::Parameter") {
		if parameter.Properties.Name == "/opence/main/RESOURCES" {
			resources = parameter.Properties.Value
		}
	}
	urls := all[functionURL](standard.service, "Lambda::Url")
	for _, url := range urls {
		if function := url.Properties.TargetFunctionArn.target(); !resources.has(`{"Ref":"` + function + `"}`) {
			t.Errorf("it doesn't watch %s", function)
		}
	}
	// A function's name has up to 64 characters, a table's about 80, and a free parameter 4 kB.
	if size := len(urls)*len(`{"name":"","mb":1024},`) + len(urls)*64 + 600; size > 4096 {
		t.Errorf("the parameter may have %d bytes", size)
	}
}

func TestWithNoCapThereIsNoCeiling(t *testing.T) {
	for id, r := range custom.service.Resources {
		if strings.HasPrefix(id, routes.Ceiling.Name) {
			t.Errorf("there is a %s", r.Type)
		}
	}
}
