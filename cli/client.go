package cli

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/opence-serverless/master/cli/doctor"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

// clientCommands use a master from outside, as a game does.
type clientCommands struct {
	Doctor   doctorCmd   `cmd:"" help:"Check a running master from outside, and say what to fix."`
	Check    checkCmd    `cmd:"" help:"Ask a master why a publisher's servers are or aren't listed."`
	Demo     demoCmd     `cmd:"" help:"Run a throw-away master with simulated servers."`
	Simulate simulateCmd `cmd:"" help:"Run simulated game servers against a master."`
	Browse   browseCmd   `cmd:"" help:"Fetch a master's list, verify it as the game does, and print it."`
}

// masterArgs is the two arguments that name a master, as masters.txt does.
type masterArgs struct {
	URL       string `arg:"" help:"The master's URL."`
	MasterKey string `arg:"" name:"key" help:"The master's public key."`
}

func (l masterArgs) parse() (protocol.Master, error) {
	line, err := protocol.ParseMaster(l.URL, l.MasterKey)
	if err != nil {
		return line, usageError(err.Error())
	}
	return line, nil
}

type doctorCmd struct {
	masterArgs
	JSON     bool   `help:"Print JSON instead of text."`
	PlainURL string `help:"Where the master takes plain HTTP, if that isn't port 80 of its host." placeholder:"URL"`
}

func (doctorCmd) Help() string {
	return "It needs no settings or credentials, and is safe to run on a master that is in use: " +
		"it changes nothing but request counters. It exits 1 if a check fails.\n\n" + examples(
		"opence-master doctor https://master.example.org ed25519:3d40...",
		"opence-master doctor https://master.example.org:8443 ed25519:3d40... --plain-url http://master.example.org:8080")
}

func (c *doctorCmd) Run(ctx context.Context, out *output) error {
	line, err := c.parse()
	if err != nil {
		return err
	}
	d := doctor.New(line)
	if c.PlainURL != "" {
		d.PlainURL, err = protocol.ParseBaseURL(c.PlainURL)
		if err != nil || !strings.HasPrefix(d.PlainURL, "http://") {
			return usageError("--plain-url looks like http://master.example.org:8080")
		}
	}
	var results []doctor.Result
	counts := map[doctor.Status]int{}
	for result := range d.Examine(ctx) {
		results = append(results, result)
		counts[result.Status]++
		if c.JSON {
			continue
		}
		out.printf("%-7s %-15s %s", result.Status, result.Check, result.Detail)
		if result.Fix != "" {
			out.printf("%23s fix: %s", "", result.Fix)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !c.JSON {
		out.printf("%d ok, %d with warnings, %d failed, %d skipped", counts[doctor.OK], counts[doctor.Warning],
			counts[doctor.Failed], counts[doctor.Skipped])
	} else if err := printJSON(out, results); err != nil {
		return err
	}
	if failed := counts[doctor.Failed]; failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(results))
	}
	return nil
}

type browseCmd struct {
	masterArgs
	jsonFlag
	Search string `help:"Show only games with this text in their name, map or type." placeholder:"TEXT"`
	Region string `help:"Show only games in this region." placeholder:"REGION"`
}

func (browseCmd) Help() string {
	return examples("opence-master browse https://master.example.org ed25519:3d40... --region eu")
}

func (c *browseCmd) Run(ctx context.Context, out *output) error {
	line, err := c.parse()
	if err != nil {
		return err
	}
	query := url.Values{"q": {c.Search}, "region": {c.Region}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	list, skipped, err := client.New(line, protocol.SecretKey{}).List(ctx, query)
	if err != nil {
		return err
	}
	if skipped > 0 {
		out.warnf("skipped %d entries whose listings don't verify", skipped)
	}
	if !c.JSON {
		out.printf("%s: signed by key %s at %s", list.Master.Name, list.Master.KeyID, formatTime(list.Master.Time))
	}
	return table[protocol.Entry]{
		heading: []string{"NAME", "MAP", "TYPE", "PLAYERS", "REGION", "PASSWORD", "PUBLISHER", "ID"},
		cells: func(s protocol.Entry) []string {
			return []string{s.Name, s.Map, s.Gametype, fmt.Sprintf("%d/%d", s.Players, s.MaxPlayers), s.Region,
				yesNo(s.Password), s.Publisher.Name, string(s.ID)}
		},
		empty: "no servers are listed",
	}.print(out, c.jsonFlag, list.Servers)
}
