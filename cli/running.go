package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

type runningCommands struct {
	Serve        serveCmd        `cmd:"" help:"Run the master on this machine."`
	Keygen       keygenCmd       `cmd:"" help:"Make a key file, for a master or a publisher."`
	CreateTables createTablesCmd `cmd:"" help:"Make the DynamoDB tables that MASTER_DB names."`
	Settings     settingsCmd     `cmd:"" help:"List the settings, with their defaults."`
	Health       healthCmd       `cmd:"" help:"Show the health of a running master."`
	TurnOff      turnOffCmd      `cmd:"" help:"Take a master on AWS offline at once, in an emergency. Nothing is deleted."`
	TurnOn       turnOnCmd       `cmd:"" help:"Put a master on AWS back online, after turn-off or after it reached its daily spending cap."`
	Audit        auditCmd        `cmd:"" help:"Show who decided what, newest first."`
	Version      versionCmd      `cmd:"" help:"Print the version."`
	Secret       secretCommands  `cmd:"" help:"Store, list and remove secrets. A MASTER_ variable overrides a stored secret."`
}

type keygenCmd struct {
	Out string `default:"master.key" help:"The file to make. It is never overwritten." placeholder:"FILE"`
}

func (keygenCmd) Help() string { return examples("opence-master keygen --out master.key") }

func (c *keygenCmd) Run(out *output) error {
	key := protocol.GenerateKey()
	if err := config.WriteKeyFile(c.Out, key); err != nil {
		return err
	}
	out.printf("public key: %s", key.Public())
	out.printf("key id: %s", key.Public().ID())
	out.printf("wrote %s: keep it private, and keep a copy", c.Out)
	return nil
}

type createTablesCmd struct{}

func (createTablesCmd) Help() string {
	return examples("MASTER_DB=dynamodb:eu opence-master create-tables")
}

func (createTablesCmd) Run(ctx context.Context, e *env, settings *config.Settings) error {
	registry, live, onDynamoDB := settings.Tables()
	if !onDynamoDB {
		return &config.Error{Setting: "DB",
			Problem: "is a SQLite file, which makes its own tables: set it to dynamodb:NAME"}
	}
	db, err := e.opener.Store(ctx)
	if err != nil {
		return err
	}
	tables, _ := db.(*dynamo.Store)
	if err := tables.CreateTables(ctx); err != nil {
		return err
	}
	if err := tables.EnableExpiry(ctx); err != nil {
		// Some stand-ins for DynamoDB have no TTL. The master works without it, but the tables keep growing.
		e.warnf("expired items will stay in the tables until you turn on TTL for the attribute %q: %v",
			dynamo.ExpiryAttribute, err)
	}
	e.printf("the tables %s and %s are ready", registry, live)
	return nil
}

type settingsCmd struct{ jsonFlag }

func (settingsCmd) Help() string { return examples("opence-master settings --json") }

func (c *settingsCmd) Run(out *output) error {
	type row struct {
		Variable string `json:"variable"`
		Default  string `json:"default"`
		Help     string `json:"help"`
	}
	var rows []row
	for _, s := range config.All() {
		rows = append(rows, row{s.Name.Variable(), s.Default, s.Help})
	}
	if c.JSON {
		return printJSON(out, rows)
	}
	for _, r := range rows {
		out.printf("%s=%s", r.Variable, r.Default)
		out.printf("    %s", r.Help)
	}
	return nil
}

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

type auditCmd struct {
	jsonFlag
	Search string `arg:"" optional:"" help:"Show only entries with this text, such as an id or a name."`
	Limit  uint   `default:"50" help:"The most entries to show, or 0 for all."`
	Since  string `help:"Show none before this time in UTC, such as 2026-10-19, or this long ago, such as 7d." placeholder:"TIME"`
	Until  string `help:"Show none after this time." placeholder:"TIME"`

	period audit.Period // set by prepare
}

func (auditCmd) Help() string {
	return examples("opence-master audit", `opence-master audit "Gulch Club" --since 7d`,
		"opence-master audit --since 2026-10-01 --until 2026-10-19 --limit 0 --json")
}

func (c *auditCmd) prepare(context.Context, *env) (err error) {
	c.period, err = lookup.ParsePeriod(c.Since, c.Until, time.Now())
	if err != nil {
		return usageError("--" + err.Error())
	}
	return nil
}

func (c *auditCmd) Run(ctx context.Context, db store.Store, names *lookup.Names, out *output) error {
	filter := audit.Filter{Text: c.Search, Limit: int(c.Limit), Period: c.period, Names: names}
	entries, err := audit.Search(ctx, db, filter)
	if err != nil {
		return err
	}
	return table[audit.Entry]{
		heading: []string{"TIME", "WHO", "ACTION", "SUBJECT", "DETAIL", "NAME"},
		cells: func(a audit.Entry) []string {
			name := a.SubjectName
			if a.ServerName != "" {
				name += ": " + a.ServerName
			}
			return []string{formatTime(a.Time), a.Actor.String(), a.Action, a.Subject, a.Detail, name}
		},
		empty: "no decisions",
	}.print(out, c.jsonFlag, entries)
}

type versionCmd struct{}

func (versionCmd) Help() string { return examples("opence-master version") }

func (versionCmd) Run(out *output) error {
	out.printf("opence-master %s, protocol %d", master.Version, protocol.Version)
	return nil
}
