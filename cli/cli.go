// Package cli is the opence-master command. Each command parses its arguments,
// calls one operation, and prints the result.
//
// A command's Run takes what it uses as parameters, which kong fills from
// providers.go, and from the command's own methods whose names begin with Provide.
// So the master is opened only for a command that takes a part of it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/alecthomas/kong"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

// commands is the command line's grammar.
type commands struct {
	Stack  string `help:"Act on the master of this name that is deployed on AWS, instead of one on this machine." placeholder:"NAME" xor:"master"`
	Config string `help:"The settings file, if it is not master.toml in this folder. MASTER_CONFIG names one too." placeholder:"FILE" xor:"master"`

	Running      runningCommands     `embed:"" group:"Running a master"`
	Machine      machineCommands     `embed:"" group:"On one machine"`
	OnAWS        stackCommands       `embed:"" group:"On AWS"`
	Applications applicationCommands `embed:"" group:"Applications"`
	Publishers   publisherCommands   `embed:"" group:"Publishers"`
	Servers      serverCommands      `embed:"" group:"Servers"`
	History      historyCommands     `embed:"" group:"History"`
	Discord      discordCommands     `embed:"" group:"Discord"`
	Sessions     sessionCommands     `embed:"" group:"Admin pages"`
	Pages        pageCommands        `embed:"" group:"Public pages"`
	Peers        peerCommands        `embed:"" group:"Peers and backups"`
	Links        linkCommands        `embed:"" group:"Player links"`
	Netlist      netlistCommands     `embed:"" group:"Netlist"`
	Client       clientCommands      `embed:"" group:"Trying a master"`
}

const description = `Runs an OpenCE master, and manages it.

Settings are in master.toml, and MASTER_ variables override them:
"opence-master settings" lists them.

Examples:

  opence-master init --domain master.example.org
  opence-master serve
  opence-master list-applications
  opence-master approve a_kz3c5lb2xvq7mdpa --quota 8
  opence-master list-servers`

// The exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a mistake in the arguments that the grammar can't express.
type usageError string

func (e usageError) Error() string { return string(e) }

// preparer is a command with work to do before the master is opened for its Run.
// That way a bad argument or file is reported first, and leaves no database behind.
type preparer interface {
	prepare(ctx context.Context, e *env) error
}

// run runs the command that was parsed.
func run(ctx context.Context, parsed *kong.Context, e *env) error {
	for _, provider := range e.providers(ctx) {
		if err := parsed.BindSingletonProvider(provider); err != nil {
			return err
		}
	}
	if command, ok := reflect.TypeAssert[preparer](parsed.Selected().Target.Addr()); ok {
		if err := command.prepare(ctx, e); err != nil {
			return err
		}
	}
	return parsed.Run()
}

func newParser(grammar *commands, options ...kong.Option) *kong.Kong {
	grammar.Running.Serve.Plugins = kong.Plugins{newSettingFlags()}
	grammar.Machine.Init.Plugins = kong.Plugins{newSettingFlags()}
	return kong.Must(grammar, append(options, kong.Name("opence-master"), kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.WithHyphenPrefixedParameters(true))...)
}

// Main runs one command, and returns its exit code.
func Main(ctx context.Context, args, environ []string, stdin io.Reader, stdout, stderr io.Writer) int {
	grammar, helped := new(commands), false
	parser := newParser(grammar, kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "opence-master: %s\n", printable(err.Error()))
		fmt.Fprintln(stderr, `Run "opence-master --help", or "opence-master COMMAND --help".`)
		return exitUsage
	}

	e := &env{
		stack: grammar.Stack, configFlag: grammar.Config, environ: environ,
		stdin: stdin, output: &output{stdout: stdout, stderr: stderr},
	}
	ctx = store.OnDamage(ctx, e.warnOfDamage)
	err = errors.Join(run(ctx, parsed, e), e.close())
	if err == nil {
		return 0
	}
	if sqlite.IsCorrupt(err) && e.loaded != nil {
		err = fmt.Errorf("%w\n%s", err, howToRestore(e.loaded))
	}
	fmt.Fprintf(stderr, "opence-master: %s\n", printableLines(err.Error()))
	_, badSetting := errors.AsType[*config.Error](err)
	_, badUsage := errors.AsType[usageError](err)
	_, badField := errors.AsType[*tomlfile.Error](err)
	if badSetting || badField || badUsage {
		return exitUsage
	}
	return exitFailure
}
