//go:build full

package rehearsal

import (
	"os/exec"
	"slices"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal/cfn"
)

// ProberRole is the ECS task's name as a caller of AWS.
const ProberRole = "prober"

// Task is the prober, as ECS runs it.
type Task struct {
	*blackbox.Process
	Container Container
	binary    string
	environ   []string
}

// Container is a task's container definition.
type Container struct {
	Command     []string
	Environment []struct{ Name, Value string }
	HealthCheck struct{ Command []string }
}

func (s *Stack) startTask() {
	s.T.Helper()
	for _, service := range propertiesByRef(s, "AWS::ECS::Service", cfn.Properties[struct {
		TaskDefinition string
		DesiredCount   int
	}]) {
		for _, r := range s.deployment.Resources("AWS::ECS::TaskDefinition") {
			if service.DesiredCount > 0 && service.TaskDefinition == must(r.Attribute(cfn.Ref))(s) {
				s.Prober = s.run(r)
			}
		}
	}
}

func (s *Stack) run(r cfn.Resource) *Task {
	s.T.Helper()
	definition := must(cfn.Properties[struct {
		TaskRoleArn          string
		ContainerDefinitions [1]Container
	}](r))(s)
	s.assumeRole(ProberRole, definition.TaskRoleArn, "ecs-tasks.amazonaws.com")
	task := &Task{Container: definition.ContainerDefinitions[0], binary: blackbox.Build(s.T, r.Metadata(assets.MainMetadata))}
	for _, variable := range task.Container.Environment {
		task.environ = append(task.environ, variable.Name+"="+variable.Value)
	}
	// The one difference from the template, whose port is fixed and open to the world.
	task.environ = slices.Concat(task.environ, s.environOf(ProberRole), blackbox.Offline,
		[]string{"MASTER_PROBE_LISTEN=127.0.0.1:0"})
	task.Process = blackbox.Start(s.T, s.T.TempDir(), task.environ, task.binary, task.Container.Command...)
	return task
}

// Healthy runs the container's health check.
func (t *Task) Healthy() bool {
	command := t.Container.HealthCheck.Command
	if len(command) < 2 || command[0] != "CMD" || command[1] != "/prober" { // the image has no other program
		return false
	}
	check := exec.Command(t.binary, command[2:]...)
	check.Env = t.environ
	return check.Run() == nil
}
