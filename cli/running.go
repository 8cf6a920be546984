package cli

import (
	"context"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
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
		return &config.Error{Setting: config.DB,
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

type versionCmd struct{}

func (versionCmd) Help() string { return examples("opence-master version") }

func (versionCmd) Run(out *output) error {
	out.printf("opence-master %s, protocol %d", master.Version, protocol.Version)
	return nil
}
