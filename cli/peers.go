package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/store"
)

type peerCommands struct {
	Peers  peersCmd  `cmd:"" help:"Show the other masters that this one shares approvals with, and any problems with them."`
	Export exportCmd `cmd:"" help:"Write the master's publishers, decisions and history to a JSON file, without its key or secrets."`
	Import importCmd `cmd:"" help:"Add an export's contents to the master. It never undoes a revocation."`
	Rekey  rekeyCmd  `cmd:"" help:"Make a copy of an export for a master with a new key."`
}

type peersCmd struct{ jsonFlag }

func (peersCmd) Help() string { return examples("opence-master peers", "opence-master peers --json") }

func (c *peersCmd) Run(
	ctx context.Context, db store.Store, settings *config.Settings, identity *config.Identity, out *output,
) error {
	statuses, err := peers.Statuses(ctx, db, settings, identity.KeyID())
	if err != nil {
		return err
	}
	err = table[peers.Status]{
		heading: []string{"KEY ID", "URL", "TRUSTED", "STATE", "LAST SUCCESS", "LAST ERROR", "REFUSED"},
		cells: func(s peers.Status) []string {
			return []string{string(s.KeyID), s.URL, yesNo(s.Trusted), s.State(), formatTime(s.LastSuccess),
				formatTime(s.LastErrorAt), fmt.Sprint(len(s.Refused))}
		},
		empty: "no peers: MASTER_PEERS names them",
	}.print(out, c.jsonFlag, statuses)
	if err != nil || c.JSON {
		return err
	}
	for _, s := range statuses {
		if s.Backlog > 0 {
			out.printf("%s: %d records are still to be stored, at the next fetch", s.KeyID, s.Backlog)
		}
		if s.LastError != "" {
			out.printf("%s: last error: %s", s.KeyID, s.LastError)
		}
		for _, refusal := range s.Refused {
			out.printf("%s: refused %s: %s", s.KeyID, cmp.Or(refusal.Publisher, "a record"), refusal.Reason)
		}
	}
	return nil
}
