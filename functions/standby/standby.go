// Package standby is the job that probes on AWS while no other prober is running: with no ECS task, or while the
// task is away. It runs each minute, and a publish starts it for a server that waits for its first probe.
package standby

import (
	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/master"
)

// New returns the function.
func New(m *master.Master) master.Function {
	listen := func() (prober.Socket, error) { return prober.Listen(m.Settings.Probing.Listen) }
	return master.Function{Job: prober.NewStandby(m, listen).Run}
}
