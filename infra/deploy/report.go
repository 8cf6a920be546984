package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/ops/prices"
	"github.com/opence-serverless/master/shared/protocol"
)

func (d *Deployment) printBill() {
	bill := prices.Expected[prices.Plan{ProberTask: d.File.HasProberTask(), Provisioned: d.File.Provisioned}]
	waf := 0.0
	if d.File.WAFRate > 0 {
		waf = prices.WAF
	}
	d.printLine("Expect a bill of about $%.0f a month with 20 game servers, and $%.0f with 100: see docs/cost.md.",
		bill.At20Servers+waf, bill.At100Servers+waf)
	if d.File.DailyCap > 0 {
		d.printLine("In a flood, the master turns itself off once it has spent $%g in a day.", d.File.DailyCap)
	} else {
		d.printLine("warning: stack.daily_cap is 0, so nothing limits the bill in a flood.")
	}
}

// finish checks the deployed master, and says how to use it. It prints the line even if a check fails.
func (d *Deployment) finish(ctx context.Context, key protocol.PublicKey) error {
	url, err := d.vault().Get(ctx, config.PublicURL)
	if err != nil {
		return err
	}
	state, err := ssm.LoadSwitch(ctx, d.vault())
	if err != nil {
		return err
	}
	line, isOn := protocol.Master{URL: url, Key: key}, !d.File.Stopped && !state.Off()
	var doctorErr error
	if isOn {
		doctorErr = d.runDoctor(ctx, line)
	}

	d.printStep("The master is deployed")
	discordErr := d.updateDiscord(ctx)
	d.printLine("Alarms reach %s only once it has confirmed the e-mail from AWS Notifications.", d.File.AlarmEmail)
	if d.isNew {
		d.printLine("Keep copies of %s and %s, away from this machine.", d.KeyFile, d.SettingsFile)
	}
	if d.File.Domain == "" {
		d.printLine("Its URL is lost if the service stack is destroyed: " +
			"set stack.domain before you give the URL to players.")
	}
	d.printLine("Manage it with: %s", d.command("--help"))
	d.printLine("\nIts line of masters.txt:\n\n    %s\n", line)
	switch {
	case d.File.Stopped:
		d.printLine("The master is stopped: set stack.stopped to false, and deploy again, to start it.")
	case state.Off():
		d.printLine("%s", state.Explain(d.File.Name, d.File.Region))
	default:
		d.printSignInLink(ctx)
	}
	return errors.Join(doctorErr, discordErr)
}

// command returns a command about this master, to paste in the repository's folder.
func (d *Deployment) command(args string) string {
	return fmt.Sprintf("AWS_REGION=%s bin/opence-master --stack %s %s", d.File.Region, d.File.Name, args)
}

// doctorTries gives a new master time for its DNS to spread, and for its first probing run.
const doctorTries = 10

func (d *Deployment) runDoctor(ctx context.Context, line protocol.Master) error {
	d.printStep("Checking the master from outside")
	awaitsRecord := d.File.Domain != "" && d.File.HostedZoneID == ""
	report, err := d.Tools.Master(ctx, "doctor", line.URL, line.Key.String())
	for try := 1; err != nil && d.isNew && !awaitsRecord && try < doctorTries; try++ {
		d.printLine("It is not ready yet. Trying again in %v.", d.DoctorPause)
		time.Sleep(d.DoctorPause)
		report, err = d.Tools.Master(ctx, "doctor", line.URL, line.Key.String())
	}
	d.printLine("%s", report)
	// Even if doctor passed: the name may still point at the master that this one replaces.
	if awaitsRecord && (d.isNew || err != nil) {
		d.printLine("Point a CNAME record for %s at DistributionDomain, which the CDK printed above. "+
			"Then check again with: bin/opence-master doctor %s", d.File.Domain, line)
	}
	if err == nil || awaitsRecord && d.isNew {
		return nil
	}
	return fmt.Errorf("the master is deployed, but doctor found a fault, as it says above. "+
		"Check again with: bin/opence-master doctor %s", line)
}

func (d *Deployment) printSignInLink(ctx context.Context) {
	if d.OutIsKept {
		d.printLine("A sign-in link would stay in this job's log. Get one with: %s", d.command("login"))
		return
	}
	link, err := d.Tools.Master(ctx, "--stack", string(d.File.Name), "login")
	if err != nil {
		d.printLine("warning: no sign-in link could be made. Try: %s\n%s", d.command("login"), link)
		return
	}
	d.printLine("Sign in to its admin pages. The link works once, within 30 minutes:\n\n    %s", link)
}

// updateDiscord registers this version's commands, once the bot has been set up.
func (d *Deployment) updateDiscord(ctx context.Context) error {
	if !d.File.Master.Discord.Enabled() {
		return nil
	}
	token, err := d.vault().Get(ctx, config.DiscordToken)
	if err != nil {
		return err
	}
	if token == "" {
		d.printLine("Set up the bot with: %s", d.command("discord setup --token-stdin < FILE"))
		return nil
	}
	said, err := d.Tools.Master(ctx, "--stack", string(d.File.Name), "discord", "setup", "--commands-only")
	d.printLine("%s", said)
	if err != nil {
		return fmt.Errorf("the master is deployed, but its Discord commands were not updated: %w", err)
	}
	return nil
}
