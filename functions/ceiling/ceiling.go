// Package ceiling is the job that caps a day's bill on AWS. It estimates the day's spend, warns at
// half of the cap, and turns the distribution off at the cap until the next day. Days are UTC's.
//
// Each run does what the stored switch still lacks, so the next run repairs one that failed.
package ceiling

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/distribution"
)

// Job is the ceiling of one master.
type Job struct {
	Stack ssm.Stack
	Vault config.Vault
	AWS   aws.Config
	Now   func() time.Time
}

// run is one run of the job.
type run struct {
	*Job
	edge       *distribution.Switch
	now, today time.Time
}

// Run runs the job once.
func (j *Job) Run(ctx context.Context) error {
	edge, err := distribution.Open(ctx, j.Vault, j.AWS)
	if err != nil || edge.Stopped {
		return err
	}
	state, err := ssm.LoadSwitch(ctx, j.Vault)
	if err != nil {
		return err
	}
	now := j.Now().UTC()
	r := run{Job: j, edge: edge, now: now, today: now.Truncate(24 * time.Hour)}
	switch {
	case !state.Off():
		return r.checkSpend(ctx, state)
	case state.OffBy == ssm.OffByCeiling && state.Since.Before(r.today):
		return r.turnOn(ctx, state)
	default:
		return r.keepOff(ctx, state)
	}
}

// checkSpend compares the spend with the cap. It acts on the metrics that it could read, even if others failed.
func (r run) checkSpend(ctx context.Context, state ssm.SwitchState) error {
	from := r.today
	if state.Since.After(from) {
		from = state.Since
	}
	usage, metricsErr := measure(ctx, r.AWS, r.edge.Resources, from, r.now)
	spent := usage.Dollars()
	switch {
	case spent >= r.edge.DailyCap:
		return errors.Join(metricsErr, r.turnOff(ctx, state, spent))
	case spent >= r.edge.DailyCap/2 && state.Warned.Before(from):
		return errors.Join(metricsErr, r.warn(ctx, state, spent, usage.EdgeRequests, from))
	default:
		return metricsErr
	}
}

func (r run) warn(ctx context.Context, state ssm.SwitchState, spent, requests float64, from time.Time) error {
	err := r.mail(ctx, "has spent half of its daily cap", fmt.Sprintf(
		"The master %q has had %.0f requests since %s, which cost about $%.2f. At $%.2f it will be turned off "+
			"until midnight UTC. If the traffic is real, raise daily_cap and run make deploy. To turn it off now:\n\n"+
			"    AWS_REGION=%s opence-master --stack %s turn-off\n",
		r.Stack, requests, from.Format("15:04 UTC"), spent, r.edge.DailyCap, r.AWS.Region, r.Stack))
	if err != nil {
		return err
	}
	warned := state
	warned.Warned = r.now
	return r.replace(ctx, state, warned)
}

func (r run) turnOff(ctx context.Context, state ssm.SwitchState, spent float64) error {
	off := ssm.SwitchState{OffBy: ssm.OffByCeiling, Since: r.now, Spent: spent}
	if err := r.replace(ctx, state, off); err != nil {
		// Stop the bill anyway. The next run finds the same spend, and stores the switch.
		_, disableErr := r.edge.SetEnabled(ctx, false)
		return errors.Join(err, disableErr)
	}
	// The operator may have used the switch meanwhile.
	current, err := ssm.LoadSwitch(ctx, r.Vault)
	if err != nil || !current.Off() {
		return err
	}
	return r.keepOff(ctx, current)
}

// keepOff turns the distribution off if it is on, as after a deployment that was rolled back, and says so.
func (r run) keepOff(ctx context.Context, state ssm.SwitchState) error {
	changed, err := r.edge.SetEnabled(ctx, false)
	if err != nil || !changed && state.Announced {
		return err
	}
	current, err := ssm.LoadSwitch(ctx, r.Vault)
	if err != nil {
		return err
	}
	if !current.Off() { // the operator turned it on during this run
		_, err := r.edge.SetEnabled(ctx, true)
		return err
	}
	if err := r.mail(ctx, "is turned off", current.Explain(r.Stack, r.AWS.Region)); err != nil {
		return err
	}
	announced := current
	announced.Announced = true
	return r.replace(ctx, current, announced)
}

func (r run) turnOn(ctx context.Context, state ssm.SwitchState) error {
	if _, err := r.edge.SetEnabled(ctx, true); err != nil {
		return err
	}
	if err := r.replace(ctx, state, ssm.SwitchState{}); err != nil {
		return err
	}
	return r.mail(ctx, "is on again", fmt.Sprintf(
		"A new day has begun, so the master %q is on again. Servers are listed as they publish.\n", r.Stack))
}

// replace stores next, unless the operator has used the switch since old was read. SSM has
// no conditional write, so this only makes that race a few milliseconds wide.
func (r run) replace(ctx context.Context, old, next ssm.SwitchState) error {
	current, err := ssm.LoadSwitch(ctx, r.Vault)
	if err != nil || current.OffBy != old.OffBy || !current.Since.Equal(old.Since) {
		return err
	}
	return next.Save(ctx, r.Vault)
}

// mail sends a message to where the alarms go. Unlike an alarm's, it can hold the figures and the command.
func (r run) mail(ctx context.Context, subject, message string) error {
	_, err := sns.NewFromConfig(r.AWS).Publish(ctx, &sns.PublishInput{
		TopicArn: &r.edge.Topic, Subject: new(fmt.Sprintf("OpenCE master %s %s", r.Stack, subject)), Message: &message,
	})
	if err != nil {
		return fmt.Errorf("telling the operator that the master %s: %w", subject, err)
	}
	return nil
}
