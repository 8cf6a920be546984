package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/config"
)

type secretCommands struct {
	List   listSecretsCmd  `cmd:"" help:"Show which secrets are stored."`
	Set    setSecretCmd    `cmd:"" help:"Store a secret, read from standard input."`
	Remove removeSecretCmd `cmd:"" help:"Remove a stored secret."`
}

// secretNames returns the secrets that may change, which the master's key may not.
func secretNames() (names []config.Name) {
	for _, s := range config.All() {
		if s.Secret && s.Name != config.Key {
			names = append(names, s.Name)
		}
	}
	return names
}

type secretName struct {
	Name string `arg:"" help:"The secret's name, as \"secret list\" shows it."`

	name config.Name // set by parse
}

// parse checks the argument. Its error never repeats what was typed, which may be the secret itself.
func (s *secretName) parse() error {
	s.name = config.ParseName(s.Name)
	if !slices.Contains(secretNames(), s.name) {
		return usageError(fmt.Sprintf("the name must be one of %s", secretNames()))
	}
	return nil
}

type listSecretsCmd struct{ jsonFlag }

func (listSecretsCmd) Help() string { return examples("opence-master --stack main secret list") }

func (c *listSecretsCmd) Run(ctx context.Context, e *env) error {
	type row struct {
		Name   config.Name `json:"name"`
		Stored bool        `json:"stored"`
	}
	if _, err := e.settings(ctx); err != nil {
		return err
	}
	var rows []row
	for _, name := range secretNames() {
		value, err := e.vault.Get(ctx, name)
		if err != nil {
			return err
		}
		rows = append(rows, row{name, value != ""})
	}
	return table[row]{
		heading: []string{"NAME", "STORED"},
		cells:   func(r row) []string { return []string{string(r.Name), yesNo(r.Stored)} },
	}.print(e.output, c.jsonFlag, rows)
}

type setSecretCmd struct {
	secretName

	value string // set by prepare
}

func (setSecretCmd) Help() string {
	return "The secret is never an argument, which other users of the machine could see.\n\n" +
		examples("opence-master --stack main secret set PROBER_KEY < prober.secret")
}

func (c *setSecretCmd) prepare(ctx context.Context, e *env) error {
	const maxSecret = 4096 // an SSM parameter's size
	if err := c.parse(); err != nil {
		return err
	}
	input, err := io.ReadAll(io.LimitReader(e.stdin, maxSecret+1))
	if err != nil {
		return err
	}
	value := strings.TrimSpace(strings.TrimPrefix(string(input), "\ufeff"))
	if value == "" || len(input) > maxSecret || printable(value) != value {
		return usageError("standard input must hold the secret alone, on one line of plain UTF-8 text")
	}
	if _, err := e.settings(ctx); err != nil {
		return err
	}
	c.value = value
	_, _, err = config.Load([]string{c.name.Variable() + "=" + value})
	return err
}

func (c *setSecretCmd) Run(ctx context.Context, settings *config.Settings, vault config.Vault, e *env) error {
	if err := vault.Put(ctx, c.name, c.value); err != nil {
		return err
	}
	c.printDone(e, settings, "stored")
	return nil
}

type removeSecretCmd struct{ secretName }

func (removeSecretCmd) Help() string {
	return examples("opence-master --stack main secret remove PROBER_KEY")
}

func (c *removeSecretCmd) prepare(context.Context, *env) error { return c.parse() }

func (c *removeSecretCmd) Run(ctx context.Context, settings *config.Settings, vault config.Vault, e *env) error {
	if err := vault.Put(ctx, c.name, ""); err != nil {
		return err
	}
	c.printDone(e, settings, "removed")
	return nil
}

func (s *secretName) printDone(e *env, settings *config.Settings, verb string) {
	e.printf("%s %s: the master notices within 5 minutes", verb, s.name)
	if settings.Given(s.name) != "" {
		e.warnf("the variable %s is set too, and overrides the stored secret", s.name.Variable())
	}
	e.warnIfServeOverrides(settings, s.name)
}
