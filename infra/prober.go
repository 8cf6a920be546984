package infra

import (
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecr"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/tools/image"
)

// proberPort is the UDP port that probes leave from.
const proberPort = 42302

// newProber runs one prober on Fargate Spot. The standby function probes while AWS has taken the task away.
func (s *service) newProber() {
	scope := constructs.NewConstruct(s.stack, new("Prober"))
	network := s.newNetwork(scope)
	firewall := awsec2.NewSecurityGroup(scope, new("Firewall"), &awsec2.SecurityGroupProps{Vpc: network})
	firewall.AddIngressRule(awsec2.Peer_AnyIpv4(), awsec2.Port_Udp(number(proberPort)),
		new("Answers that a NAT sends from another port"), nil)
	suppressNag(firewall, "EC23",
		"The prober must hear a misdirected answer from any address, to explain it. Only its UDP port is open.")
	cluster := awsecs.NewCluster(scope, new("Cluster"), &awsecs.ClusterProps{
		Vpc: network, EnableFargateCapacityProviders: new(true),
	})
	suppressNag(cluster, "ECS4", "Container Insights is billed by the metric. The silent-prober alarm watches the one task.")

	task := s.newProberTask(scope)
	service := awsecs.NewFargateService(scope, new("Service"), &awsecs.FargateServiceProps{
		Cluster: cluster, TaskDefinition: task, DesiredCount: number(1),
		CapacityProviderStrategies: &[]*awsecs.CapacityProviderStrategy{
			{CapacityProvider: new("FARGATE_SPOT"), Weight: number(1)},
		},
		AssignPublicIp: new(true), SecurityGroups: &[]awsec2.ISecurityGroup{firewall},
		// Two probers at once are harmless, so the new one starts before the old one stops.
		MinHealthyPercent: number(100), MaxHealthyPercent: number(200),
		CircuitBreaker: &awsecs.DeploymentCircuitBreaker{Enable: new(true), Rollback: new(true)},
	})
	// A task that starts before it can pull its image counts towards the circuit breaker.
	service.Node().AddDependency(task.ExecutionRole())
	service.Node().AddDependency(cluster) // with its capacity providers, which are a resource of their own
	for _, subnet := range *network.PublicSubnets() {
		service.Node().AddDependency(subnet.InternetConnectivityEstablished())
	}
}

// newNetwork has public subnets alone, and so no NAT gateway to pay for.
func (s *service) newNetwork(scope constructs.Construct) awsec2.Vpc {
	network := awsec2.NewVpc(scope, new("Network"), &awsec2.VpcProps{
		MaxAzs: number(2), NatGateways: number(0), RestrictDefaultSecurityGroup: new(false),
		SubnetConfiguration: &[]*awsec2.SubnetConfiguration{{Name: new("Public"), SubnetType: awsec2.SubnetType_PUBLIC}},
	})
	suppressNag(network, "VPC7", "Flow logs hold game servers' addresses, which the master promises not to keep.")
	if s.file.Region == "us-east-1" {
		// Fargate has no ARM64 in use1-az3, and which letter that is differs by account.
		for i, subnet := range *network.PublicSubnets() {
			resource := subnet.Node().DefaultChild().(awsec2.CfnSubnet)
			resource.SetAvailabilityZone(nil)
			resource.SetAvailabilityZoneId(new(fmt.Sprintf("use1-az%d", i+1)))
		}
	}
	return network
}

func (s *service) newProberTask(scope constructs.Construct) awsecs.FargateTaskDefinition {
	task := awsecs.NewFargateTaskDefinition(scope, new("Task"), &awsecs.FargateTaskDefinitionProps{
		Cpu: number(256), MemoryLimitMiB: number(512), TaskRole: s.newRole(scope, "ecs-tasks.amazonaws.com", routes.Prober),
		RuntimePlatform: &awsecs.RuntimePlatform{
			CpuArchitecture: awsecs.CpuArchitecture_ARM64(), OperatingSystemFamily: awsecs.OperatingSystemFamily_LINUX(),
		},
	})
	// make deploy pushes the image there.
	repository := awsecr.Repository_FromRepositoryName(scope, new("Repository"),
		new(assets.Repository(*s.stack.Account(), s.file.Region)))
	task.AddContainer(new("prober"), &awsecs.ContainerDefinitionOptions{
		Image:       awsecs.ContainerImage_FromEcrRepository(repository, &s.assets.ImageDigest),
		Environment: s.environment(fmt.Sprintf("MASTER_PROBE_LISTEN=:%d", proberPort), "AWS_REGION="+s.file.Region),
		User:        new(image.User), ReadonlyRootFilesystem: new(true), StopTimeout: duration(10 * time.Second),
		Logging: awsecs.LogDriver_AwsLogs(&awsecs.AwsLogDriverProps{
			LogGroup: s.newLogGroup(scope, "prober"), StreamPrefix: new("prober"),
		}),
		// Without CMD the CDK would ask for a shell, and the image has none.
		HealthCheck: &awsecs.HealthCheck{
			Command: jsii.Strings("CMD", "/prober", "healthcheck"), StartPeriod: duration(30 * time.Second),
		},
	})
	setMainMetadata(task, assets.ProberMain)
	suppressNag(task, "ECS2", "The environment holds the master's settings and public key, and no secret.")
	suppressNag(task.ExecutionRole(), "IAM5", "ecr:GetAuthorizationToken can't be limited to a resource.", "Resource::*")
	return task
}
