package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

type healthCmd struct {
	jsonFlag
	URL string `help:"The master's URL. By default, that of the master in the settings." placeholder:"URL"`
}

func (healthCmd) Help() string {
	return examples("opence-master health", "opence-master health --url https://master.example.org")
}

func (c *healthCmd) Run(ctx context.Context, e *env) error {
	url, err := c.url(ctx, e)
	if err != nil {
		return err
	}
	report, err := client.New(protocol.Master{URL: url}, protocol.SecretKey{}).Health(ctx)
	if err != nil {
		return fmt.Errorf("%s is not healthy: %w", url, err)
	}
	if err := c.checkIsOurs(ctx, e, url); err != nil {
		return err
	}
	var problem error
	if health.LacksProber(report.Pulses) {
		problem = fmt.Errorf("%s is not healthy: %s", url, health.NoProber.Explain())
	}
	if c.JSON {
		return cmp.Or(printJSON(e.output, report), problem)
	}
	if problem == nil {
		e.printf("ok: %s, version %s", url, report.Version)
	}
	for _, p := range report.Pulses {
		switch {
		case p.Age == nil:
			e.printf("%s: has not run yet", p.Name)
		case p.Stale:
			e.printf("%s: silent for %d s", p.Name, *p.Age)
		case p.Trouble != "":
			e.printf("%s: %s", p.Name, p.Trouble)
		default:
			e.printf("%s: last ran %d s ago", p.Name, *p.Age)
		}
	}
	return problem
}

// checkIsOurs refuses an answer from another master that has this folder's port.
func (c *healthCmd) checkIsOurs(ctx context.Context, e *env, url string) error {
	if c.URL != "" || e.stack != "" {
		return nil
	}
	key, err := e.loaded.ReadKey()
	if err != nil {
		return nil // health needs no key, and without one there is nothing to compare
	}
	about, err := client.New(protocol.Master{URL: url}, protocol.SecretKey{}).About(ctx)
	if err == nil && about.Master.PublicKey != key.Public() {
		err = fmt.Errorf("master %s is not running at %s: another master, %s, answers there", key.Public().ID(), url,
			about.Master.PublicKey.ID())
	}
	return err
}

func (c *healthCmd) url(ctx context.Context, e *env) (string, error) {
	if c.URL != "" {
		url, err := protocol.ParseBaseURL(strings.TrimSuffix(c.URL, "/healthz"))
		if err != nil {
			return "", usageError("--url: " + err.Error())
		}
		return url, nil
	}
	if e.stack != "" {
		m, err := e.master(ctx)
		if err != nil {
			return "", err
		}
		line, err := m.Line(ctx)
		return line.URL, err
	}
	settings, err := e.settings(ctx)
	if err != nil {
		return "", err
	}
	if settings.ServesTLS() && settings.PublicURL != "" {
		return settings.PublicURL, nil // the name on the certificate
	}
	return settings.LocalURL(), nil
}
