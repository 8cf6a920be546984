package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

type browseCmd struct {
	masterArgs
	jsonFlag
	Search string `help:"Show only games with this text in their name, map or type." placeholder:"TEXT"`
	Region string `help:"Show only games in this region."`
}

func (browseCmd) Help() string {
	return examples("opence-master browse https://master.example.org ed25519:3d40... --region eu")
}

func (c *browseCmd) Run(ctx context.Context, out *output) error {
	line, err := c.parse()
	if err != nil {
		return err
	}
	query := url.Values{}
	for key, value := range map[string]string{"q": c.Search, "region": c.Region} {
		if value != "" {
			query.Set(key, value)
		}
	}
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
