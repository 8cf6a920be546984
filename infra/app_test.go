package infra

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

func TestCDKNagFindsNothingThatHasNoReason(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, d deployment) {
		if d.findings != nil {
			t.Error(d.findings)
		}
	})
}

func TestAFindingFailsTheSynthesis(t *testing.T) {
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir())})
	awssqs.NewQueue(awscdk.NewStack(app, new("careless"), nil), new("Queue"), nil)
	if err := synthesizeChecked(app); err == nil || !strings.Contains(err.Error(), "AwsSolutions-SQS4") {
		t.Errorf("a queue without TLS gave %v", err)
	}
}

// If a logical id changes, CloudFormation replaces the resource with an empty one.
func TestWhatHoldsDataOrThePinnedURLKeepsItsLogicalID(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, d deployment) {
		got := map[string]string{
			"registry": strings.Join(slices.Collect(maps.Keys(d.data.Resources)), " "),
			"live":     d.service.Resources["Live848578DF"].Type,
			"log":      d.service.Resources["Log95422804"].Type,
			"url":      d.service.Resources["EdgeDistribution0060737B"].Type,
		}
		want := map[string]string{
			"registry": "Registry4DB9CCA5",
			"live":     "AWS::DynamoDB::Table",
			"log":      "AWS::Logs::LogGroup",
			"url":      "AWS::CloudFront::Distribution",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

type table struct {
	TableName                        string
	DeletionProtectionEnabled        bool
	OnDemandThroughput               struct{ MaxReadRequestUnits, MaxWriteRequestUnits int }
	PointInTimeRecoverySpecification struct{ PointInTimeRecoveryEnabled bool }
	TimeToLiveSpecification          struct {
		AttributeName string
		Enabled       bool
	}
}

type manifest struct {
	Missing   []struct{ Key string }
	Artifacts map[string]struct {
		Environment  string
		Dependencies []string
		Properties   struct{ TerminationProtection bool }
	}
}

func (d deployment) manifest() manifest {
	text, err := os.ReadFile(filepath.Join(d.folder, "manifest.json"))
	must(err)
	return decode[manifest](text)
}

func TestTheRegistryIsRetainedProtectedAndBackedUp(t *testing.T) {
	registry := only[table](t, standard.data, "DynamoDB::Table")
	if p := registry.Properties; registry.DeletionPolicy != "Retain" || registry.UpdateReplacePolicy != "Retain" ||
		!p.DeletionProtectionEnabled || !p.PointInTimeRecoverySpecification.PointInTimeRecoveryEnabled {
		t.Errorf("got %+v", registry)
	}
	if !standard.manifest().Artifacts["opence-main-data"].Properties.TerminationProtection {
		t.Error("its stack can be destroyed by one command")
	}
}

func TestTablesExpireItemsHaveNoFixedNameAndHaveACeilingByDefault(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, d deployment) {
		tables := all[table](d.service, "DynamoDB::Table")
		tables["registry"] = only[table](t, d.data, "DynamoDB::Table")
		for id, r := range tables {
			p := r.Properties
			ttl := p.TimeToLiveSpecification
			limited := p.OnDemandThroughput.MaxReadRequestUnits > 0 && p.OnDemandThroughput.MaxWriteRequestUnits > 0
			if p.TableName != "" || !ttl.Enabled || ttl.AttributeName != dynamo.ExpiryAttribute ||
				limited != (d.file == standard.file && id != tableIDs[store.Live]) {
				t.Errorf("got %+v", p)
			}
		}
	})
}

func TestDestroyingTheServiceLeavesNoAddressAndTakesNoSecret(t *testing.T) {
	for id, r := range all[table](standard.service, "DynamoDB::Table") {
		if p := r.Properties; p.DeletionProtectionEnabled || p.PointInTimeRecoverySpecification.PointInTimeRecoveryEnabled {
			t.Errorf("%s is %+v", id, p)
		}
	}
	for id, r := range standard.service.Resources {
		if r.DeletionPolicy != "" && r.DeletionPolicy != "Delete" {
			t.Errorf("%s outlasts its stack", id)
		}
	}
	var owned []string
	for _, parameter := range all[struct{ Name string }](standard.service, "SSM::Parameter") {
		owned = append(owned, parameter.Properties.Name)
	}
	slices.Sort(owned)
	if !slices.Equal(owned, []string{"/opence/main/PUBLIC_URL", "/opence/main/RESOURCES", "/opence/main/SETTINGS"}) {
		t.Errorf("the stack owns %v", owned)
	}
}

func TestSynthesisNeedsNoAccount(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, d deployment) {
		if missing := d.manifest().Missing; len(missing) > 0 {
			t.Errorf("it would look up %v", missing)
		}
	})
}

// A new kind of resource may be billed by the hour, or keep addresses: look before you add it here.
func TestTheStacksHoldOnlyKindsOfResourceWhoseCostIsKnown(t *testing.T) {
	known := strings.Fields(`ApplicationAutoScaling::ScalableTarget ApplicationAutoScaling::ScalingPolicy
		CertificateManager::Certificate
		CloudFront::CachePolicy CloudFront::Distribution CloudFront::OriginRequestPolicy
		CloudWatch::Alarm CloudWatch::Dashboard DynamoDB::Table EC2::InternetGateway EC2::Route EC2::RouteTable
		EC2::SecurityGroup EC2::Subnet EC2::SubnetRouteTableAssociation EC2::VPC EC2::VPCGatewayAttachment
		ECS::Cluster ECS::ClusterCapacityProviderAssociations ECS::Service ECS::TaskDefinition
		Events::Rule IAM::Policy IAM::Role
		Lambda::EventInvokeConfig Lambda::Function Lambda::Permission Lambda::Url Logs::LogGroup Logs::MetricFilter
		Route53::RecordSet SNS::Subscription SNS::Topic SNS::TopicPolicy SSM::Parameter WAFv2::WebACL`)
	for _, stack := range []template{standard.service, custom.service, custom.certificate, custom.waf} {
		for id, r := range stack.Resources {
			if !slices.Contains(known, strings.TrimPrefix(r.Type, "AWS::")) {
				t.Errorf("%s is a %s", id, r.Type)
			}
		}
	}
	if len(standard.certificate.Resources)+len(standard.waf.Resources) > 0 {
		t.Error("by default there is a certificate or a WAF")
	}
}

func TestEveryFixedNameIncludesTheMastersNameSoThatMastersCanShareAnAccount(t *testing.T) {
	type named struct {
		Name, AlarmName, LogGroupName, DashboardName, FunctionName, RoleName, TopicName expression
		CachePolicyConfig, OriginRequestPolicyConfig                                    struct{ Name expression }
	}
	for id, r := range standard.service.Resources {
		if r.Properties == nil {
			continue
		}
		n := decode[named](r.Properties)
		for _, name := range []expression{
			n.Name, n.AlarmName, n.LogGroupName, n.DashboardName, n.FunctionName, n.RoleName, n.TopicName,
			n.CachePolicyConfig.Name, n.OriginRequestPolicyConfig.Name,
		} {
			if name != "" && name[0] != '{' && !name.has("opence-main-") && !name.has("/opence/main/") {
				t.Errorf("%s is named %s", id, name)
			}
		}
	}
}

func TestTheCommandLineReadsBackTheSettingsThatTheFunctionsHave(t *testing.T) {
	var text string
	for _, parameter := range all[struct{ Name, Value expression }](custom.service, "SSM::Parameter") {
		if p := parameter.Properties; p.Name == "/opence/eu/SETTINGS" {
			join := decode[map[string][2]oneOrMany]([]byte(p.Value))["Fn::Join"]
			for _, part := range join[1] {
				switch {
				case part.has(`{"Ref":"PublicKey"}`):
					text += custom.file.Master.Peering.Peers[0].Key.String()
				case part[0] == '{':
					text += "table"
				default:
					text += string(part)
				}
			}
		}
	}
	environ := decode[[]string]([]byte(text))
	got, unknown, err := config.Load(environ)
	if err != nil || len(unknown) > 0 {
		t.Fatal(err, unknown)
	}
	if got.Name != `The "EU" <Master> \ ${x}` || got.DB != "dynamodb:table,table" ||
		got.PublicKey.IsZero() || got.Netlist.TorURL != "" {
		t.Errorf("got %q", environ)
	}
	for id, f := range all[lambdaFunction](custom.service, "Lambda::Function") {
		for _, pair := range custom.file.Environ {
			name, want, _ := strings.Cut(pair, "=")
			if got, given := f.Properties.Environment.Variables[name]; !given || string(got) != want {
				t.Errorf("%s lacks %s", id, pair)
			}
		}
	}
}
