package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

type runningCommands struct {
	Serve        serveCmd        `cmd:"" help:"Run the whole master in this process."`
	Keygen       keygenCmd       `cmd:"" help:"Make a key file, for a master or a publisher."`
	CreateTables createTablesCmd `cmd:"" help:"Make the DynamoDB tables that MASTER_DB names."`
	Settings     settingsCmd     `cmd:"" help:"List the settings, with their defaults."`
	Health       healthCmd       `cmd:"" help:"Ask a running master how it is."`
	Audit        auditCmd        `cmd:"" help:"Show who decided what, newest first."`
	Version      versionCmd      `cmd:"" help:"Print the version."`
	Secret       secretCommands  `cmd:"" help:"Manage the secrets that the master reads when its environment has none."`
}

type keygenCmd struct {
	Out string `default:"master.key" help:"The file to make. It is never overwritten." placeholder:"FILE"`
}

func (keygenCmd) Help() string { return examples("opence-master keygen --out master.key") }

func (c *keygenCmd) Run(e *env) error {
	key := protocol.GenerateKey()
	if err := config.WriteKeyFile(c.Out, key); err != nil {
		return err
	}
	e.printf("public key: %s", key.Public())
	e.printf("key id: %s", key.Public().ID())
	e.printf("wrote %s: keep it private, and keep a copy", c.Out)
	return nil
}

type createTablesCmd struct{}

func (createTablesCmd) Help() string {
	return examples("MASTER_DB=dynamodb:eu opence-master create-tables")
}

func (createTablesCmd) Run(ctx context.Context, e *env) error {
	settings, err := e.settings(ctx)
	if err != nil {
		return err
	}
	registry, live, onDynamoDB := settings.Tables()
	if !onDynamoDB {
		return &config.Error{Setting: "DB", Problem: "is a SQLite file, which makes its own tables: set it to dynamodb:NAME"}
	}
	db, err := e.store(ctx)
	if err != nil {
		return err
	}
	tables, _ := db.(*dynamo.Store)
	if err := tables.CreateTables(ctx); err != nil {
		return err
	}
	if err := tables.EnableExpiry(ctx); err != nil {
		// Some stand-ins for DynamoDB have no TTL. The master works without it, but the tables keep growing.
		e.warnf("expired items will stay in the tables until you turn on TTL for the attribute %q: %v", dynamo.ExpiryAttribute, err)
	}
	e.printf("the tables %s and %s are ready", registry, live)
	return nil
}

type settingsCmd struct{ jsonFlag }

func (settingsCmd) Help() string { return examples("opence-master settings --json") }

func (c *settingsCmd) Run(e *env) error {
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
		return printJSON(e, rows)
	}
	for _, r := range rows {
		e.printf("%s=%s", r.Variable, r.Default)
		e.printf("    %s", r.Help)
	}
	return nil
}

type healthCmd struct {
	jsonFlag
	URL string `help:"The master's URL. By default, that of the master in the settings."`
}

func (healthCmd) Help() string {
	return examples("opence-master health", "opence-master health --url https://master.example.org")
}

func (c *healthCmd) Run(ctx context.Context, e *env) error {
	url, err := c.url(ctx, e)
	if err != nil {
		return err
	}
	health, err := client.New(protocol.Master{URL: url}, protocol.SecretKey{}).Health(ctx)
	if err != nil {
		return fmt.Errorf("%s is not healthy: %w", url, err)
	}
	if c.JSON {
		return printJSON(e, health)
	}
	e.printf("ok: %s, version %s", url, health.Version)
	for _, p := range health.Pulses {
		switch {
		case p.Age == nil:
			e.printf("%s: no pulse yet", p.Name)
		case p.Stale:
			e.printf("%s: silent for %d s", p.Name, *p.Age)
		case p.Trouble != "":
			e.printf("%s: %s", p.Name, p.Trouble)
		default:
			e.printf("%s: last pulse %d s ago", p.Name, *p.Age)
		}
	}
	return nil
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
		line, err := e.line(ctx)
		return line.URL, err
	}
	settings, err := e.settings(ctx)
	if err != nil {
		return "", err
	}
	if settings.TLSCert != "" && settings.PublicURL != "" {
		return settings.PublicURL, nil // the name on the certificate
	}
	return master.LocalURL(settings), nil
}

type auditCmd struct {
	jsonFlag
	Search string `arg:"" optional:"" help:"Show only entries with this text, such as an id or a name."`
	Limit  uint   `default:"50" help:"The most entries to show, or 0 for all."`
}

func (auditCmd) Help() string {
	return examples("opence-master audit", "opence-master audit p_kz3c5lb2xvq7mdpa --limit 0 --json")
}

func (c *auditCmd) Run(ctx context.Context, e *env) error {
	m, err := e.master(ctx)
	if err != nil {
		return err
	}
	entries, err := audit.Search(ctx, m.Store, audit.Filter{Text: c.Search, Limit: int(c.Limit)})
	if err != nil {
		return err
	}
	return table[audit.Entry]{
		heading: []string{"TIME", "WHO", "ACTION", "SUBJECT", "DETAIL"},
		cells: func(a audit.Entry) []string {
			return []string{formatTime(a.Time), a.Actor.String(), a.Action, a.Subject, a.Detail}
		},
		empty: "no decisions",
	}.print(e, c.jsonFlag, entries)
}

type versionCmd struct{}

func (versionCmd) Help() string { return examples("opence-master version") }

func (versionCmd) Run(e *env) error {
	e.printf("opence-master %s, protocol %d", master.Version, protocol.Version)
	return nil
}
