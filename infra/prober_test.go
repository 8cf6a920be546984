package infra

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

type variable struct{ Name, Value expression }

type task struct {
	CPU                  string
	TaskRoleArn          expression
	RuntimePlatform      struct{ CPUArchitecture string }
	ContainerDefinitions []struct {
		Image                  expression
		User                   string
		ReadonlyRootFilesystem bool
		Environment            []variable
		HealthCheck            struct{ Command []string }
	}
}

func TestTheProberIsSmallUnprivilegedAndCheckedWithoutAShell(t *testing.T) {
	p := only[task](t, standard.service, "ECS::TaskDefinition").Properties
	c := p.ContainerDefinitions[0]
	if p.CPU != "256" || p.RuntimePlatform.CPUArchitecture != "ARM64" ||
		c.User != "65532:65532" || !c.ReadonlyRootFilesystem ||
		!slices.Equal(c.HealthCheck.Command, []string{"CMD", "/prober", "healthcheck"}) {
		t.Errorf("got %+v", p)
	}
}

func TestOneProberRunsOnSpotAtAPublicAddressAndABadOneIsRolledBack(t *testing.T) {
	p := only[struct {
		DesiredCount             int
		LaunchType               string
		CapacityProviderStrategy []struct{ CapacityProvider string }
		DeploymentConfiguration  struct {
			DeploymentCircuitBreaker struct{ Enable, Rollback bool }
		}
		NetworkConfiguration struct {
			AwsvpcConfiguration struct{ AssignPublicIP string }
		}
	}](t, standard.service, "ECS::Service").Properties
	breaker := p.DeploymentConfiguration.DeploymentCircuitBreaker
	if p.DesiredCount != 1 || p.LaunchType != "" || fmt.Sprint(p.CapacityProviderStrategy) != "[{FARGATE_SPOT}]" ||
		!breaker.Enable || !breaker.Rollback ||
		p.NetworkConfiguration.AwsvpcConfiguration.AssignPublicIP != "ENABLED" {
		t.Errorf("got %+v", p)
	}
	for id, subnet := range all[struct{ AvailabilityZone, AvailabilityZoneID expression }](standard.service, "EC2::Subnet") {
		s := subnet.Properties
		if s.AvailabilityZone != "" || s.AvailabilityZoneID == "" || s.AvailabilityZoneID == "use1-az3" {
			t.Errorf("%s may be in the zone that has no ARM64: %+v", id, s)
		}
	}
}

func TestTheProberWaitsForItsRoutesAndItsRightToPullTheImage(t *testing.T) {
	after := only[struct{}](t, standard.service, "ECS::Service").DependsOn
	for _, kind := range []string{
		"EC2::Route", "EC2::SubnetRouteTableAssociation", "IAM::Policy", "ECS::ClusterCapacityProviderAssociations",
	} {
		if count(standard.service, kind) == 0 {
			t.Errorf("there is no %s", kind)
		}
		for id := range all[struct{}](standard.service, kind) {
			if !slices.Contains(after, id) {
				t.Errorf("it may start before %s exists", id)
			}
		}
	}
}

func TestOnlyTheProbersOwnUDPPortIsOpen(t *testing.T) {
	open := only[struct {
		SecurityGroupIngress []struct {
			IPProtocol       string
			FromPort, ToPort int
		}
	}](t, standard.service, "EC2::SecurityGroup").Properties.SecurityGroupIngress
	environment := only[task](t, standard.service, "ECS::TaskDefinition").Properties.ContainerDefinitions[0].Environment
	if len(open) != 1 || open[0].IPProtocol != "udp" || open[0].FromPort != open[0].ToPort ||
		!slices.Contains(environment, variable{"MASTER_PROBE_LISTEN", expression(fmt.Sprint(":", open[0].ToPort))}) {
		t.Errorf("%+v is open to %+v", open, environment)
	}
}

func TestWithoutTheTaskThereIsNoNetworkEither(t *testing.T) {
	for id, r := range custom.service.Resources {
		if strings.HasPrefix(r.Type, "AWS::EC") {
			t.Errorf("%s is a %s", id, r.Type)
		}
	}
}

func TestOnlyPublishMayStartTheStandbyAndItKnowsItsName(t *testing.T) {
	functions := all[lambdaFunction](standard.service, "Lambda::Function")
	roles := all[role](standard.service, "IAM::Role")
	for id, f := range functions {
		named := functions[f.Properties.Environment.Variables[lambda.StandbyVariable].target()]
		isPublish := f.Metadata.Main == assets.Main(routes.Publish)
		if knows := named.Metadata.Main == assets.Main(routes.Standby); knows != isPublish {
			t.Errorf("%s knows the standby's name: %v", id, knows)
		}
		for otherID, other := range functions {
			may := roles[f.Properties.Role.target()].Properties.allows("lambda:InvokeFunction", otherID, "")
			// Publish also passes on the GETs that CloudFront sends it.
			isCalled := other.Metadata.Main == assets.Main(routes.Standby) ||
				otherID == f.Properties.Environment.Variables[lambda.ListVariable].target() &&
					other.Metadata.Main == assets.Main(routes.List)
			if may != (isPublish && isCalled) {
				t.Errorf("%s may invoke %s: %v", id, otherID, may)
			}
		}
	}
}

func TestTheTaskNamesItsImageByDigestAndNothingNeedsDocker(t *testing.T) {
	built, err := standard.built.Image()
	must(err)
	digest, err := built.Digest()
	must(err)
	named := only[task](t, standard.service, "ECS::TaskDefinition").Properties.ContainerDefinitions[0].Image
	if !named.has("-us-east-1@"+digest.String()) || !named.has("/cdk-hnb659fds-container-assets-") {
		t.Errorf("it is named %s, and is %s", named, digest)
	}
	uploads, err := os.ReadFile(filepath.Join(standard.folder, "opence-main-service.assets.json"))
	must(err)
	if images := decode[struct{ DockerImages map[string]struct{} }](uploads).DockerImages; len(images) > 0 {
		t.Errorf("the CDK would build %v", images)
	}
}
