// Prober probes game servers for a master that runs elsewhere.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
)

const description = `Probes game servers for an OpenCE master.

With --master it leases its work over HTTPS, and needs only MASTER_PROBER_KEY.
Without, it works from the master's store, and needs MASTER_DB and MASTER_PUBLIC_KEY,
or the master.toml of this folder or of MASTER_CONFIG.
MASTER_PROBE_LISTEN sets its UDP port.

Examples:

  MASTER_PROBER_KEY=... prober --master https://master.example.org --worker home
  MASTER_DB=dynamodb:eu MASTER_PUBLIC_KEY=ed25519:3d40... prober`

type commands struct {
	Master       string          `help:"The master's URL." placeholder:"URL"`
	Worker       protocol.Worker `help:"This prober's public name, instead of MASTER_PROBER_NAME. With --master, the default is made from the host's name." placeholder:"NAME"`
	AllowPrivate bool            `help:"With --master: probe private and loopback addresses too, for a master on this network. A URL with such an address implies it."`

	Run         struct{} `cmd:"" default:"withargs" help:"Probe until stopped."`
	Healthcheck struct{} `cmd:"" help:"Exit 0 if the prober with these flags and settings has reported in the last 90 seconds."`
}

// Validate is called by kong.
func (c *commands) Validate() (err error) {
	if c.Worker != "" && !c.Worker.Valid() {
		return errors.New("--worker " + protocol.WorkerForm)
	}
	if c.Master == "" {
		return nil
	}
	c.Master, err = protocol.ParseBaseURL(c.Master)
	if err != nil {
		return fmt.Errorf("--master: %w", err)
	}
	if !config.SecureURL(c.Master) {
		return errors.New("--master must be an https:// URL, or an http:// one on loopback, because the key is sent to it")
	}
	return nil
}

// source is one of the two ways to reach a master.
type source interface {
	probe(ctx context.Context) error
	pulses(ctx context.Context) ([]protocol.HealthPulse, error)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	c := new(commands)
	exit := func(code int) { os.Exit(min(2*code, 2)) } // 0 after --help, and 2 for any mistake in the arguments
	parsed := kong.Parse(c, kong.Name("prober"), kong.Description(description), kong.Exit(exit))
	err := c.run(ctx, parsed.Command())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "prober:", err)
		if _, badSetting := errors.AsType[*config.Error](err); badSetting {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

// settings reads the master's settings file only for a prober on its store.
func (c *commands) settings() (settings *config.Settings, err error) {
	var file tomlfile.File
	if c.Master == "" {
		file, err = tomlfile.Read(tomlfile.NamedPath("", os.Environ()))
		if err != nil {
			return nil, err
		}
	}
	settings, _, err = file.Load(tomlfile.Variables(os.Environ()))
	return settings, err
}

func (c *commands) run(ctx context.Context, command string) error {
	settings, err := c.settings()
	if err != nil {
		return err
	}
	if c.Worker != "" {
		settings.Probing.Name = string(c.Worker)
	}
	var from source = onStore{settings}
	if c.Master != "" {
		from, err = newRemote(c.Master, c.AllowPrivate, settings)
		if err != nil {
			return err
		}
	}
	if command != "healthcheck" {
		return from.probe(ctx)
	}
	name := health.ProberName(protocol.Worker(settings.Probing.Name))
	pulses, err := from.pulses(ctx)
	ownAndFresh := func(p protocol.HealthPulse) bool { return p.Name == name && !p.Stale }
	if err == nil && !slices.ContainsFunc(pulses, ownAndFresh) {
		err = fmt.Errorf("%s has not reported to the master lately: check that it is running, and read its log", name)
	}
	return err
}
