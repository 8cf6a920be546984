package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
)

func (c *checker) prober(context.Context) Result {
	if c.health == nil {
		return noHealth
	}
	if c.health.Pulses == nil {
		return skip("this master doesn't report on its probers")
	}
	const fix = "start a prober, or read its log (on AWS, look at the ECS service's stopped tasks): " +
		"until one works, no new server is listed"
	probers := slices.DeleteFunc(slices.Clone(c.health.Pulses),
		func(p protocol.HealthPulse) bool { return !health.IsProber(p.Name) })
	if len(probers) == 0 {
		return warn("set MASTER_PROBE=true, unless you turned probes off on purpose",
			"the master lists servers without probing them")
	}
	result := fail(fix, "no prober has been heard from lately")
	for _, p := range probers {
		switch {
		case p.Stale || p.Age == nil:
		case p.Trouble == "":
			return pass("%s was heard from %d s ago", p.Name, *p.Age)
		default:
			result = fail("let the prober send and receive UDP, and read its log", "%s says: %s", p.Name, p.Trouble)
		}
	}
	return result
}

func (c *checker) jobs(context.Context) Result {
	if c.health == nil || c.health.Pulses == nil {
		return skip("this master doesn't report on its jobs")
	}
	const fix = "read the job's log, and on AWS check that its schedule is enabled"
	var running, waiting []string
	for _, p := range c.health.Pulses {
		switch {
		case health.IsProber(p.Name):
		case p.Age == nil:
			waiting = append(waiting, p.Name)
		case p.Stale:
			return fail(fix, "%s last ran %d s ago", p.Name, *p.Age)
		case p.Trouble != "":
			return fail(fix, "%s says: %s", p.Name, p.Trouble)
		default:
			running = append(running, p.Name)
		}
	}
	if len(waiting) > 0 {
		return warn("after a first deploy, wait for the schedule (an hour at most); otherwise "+fix, "not run yet: %s",
			strings.Join(waiting, ", "))
	}
	return pass("running on schedule: %s", strings.Join(running, ", "))
}
