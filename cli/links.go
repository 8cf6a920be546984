package cli

import (
	"context"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
)

type linkCommands struct {
	ListLinks  listLinksCmd  `cmd:"" help:"List the linked and the revoked Discord accounts."`
	AddLink    addLinkCmd    `cmd:"" help:"Link a player's key to a Discord account, without a sign-in."`
	RemoveLink removeLinkCmd `cmd:"" help:"Unlink one key from a Discord account."`
	RevokeLink revokeLinkCmd `cmd:"" help:"Stop a Discord account from linking games and from getting passes."`
	LiftLink   liftLinkCmd   `cmd:"" help:"Lift the revocation of a Discord account."`
}

type listLinksCmd struct {
	Text    string `arg:"" optional:"" help:"Part of an id, a name, a key or a key's id."`
	Revoked bool   `help:"List only revoked accounts."`
	jsonFlag
}

func (listLinksCmd) Help() string {
	return examples("opence-master list-links nelly", "opence-master list-links --revoked --json")
}

func (c *listLinksCmd) Run(ctx context.Context, accounts *players.Accounts, out *output) error {
	return table[players.Account]{
		heading: []string{"DISCORD ID", "NAME", "KEYS", "LAST USED", "STATUS"},
		cells: func(a players.Account) []string {
			var keys []string
			var used int64
			for _, k := range a.Keys {
				keys, used = append(keys, string(k.PublicKey.ID())), max(used, k.Used)
			}
			status := "linked"
			if a.Revoked != nil {
				status = "revoked: " + a.Revoked.Reason
			}
			return []string{a.ID.String(), a.Name, strings.Join(keys, " "), formatTime(used), status}
		},
		empty: "no links",
	}.printPages(out, c.jsonFlag, accounts.Search(ctx, players.Filter{Text: c.Text, Revoked: c.Revoked}))
}

type addLinkCmd struct {
	PublicKey string             `arg:"" help:"The player's public key, which begins with ed25519:."`
	DiscordID protocol.DiscordID `arg:"" help:"The account's Discord id, which is all digits."`
	Name      string             `arg:"" help:"The account's username, which its passes carry."`

	key protocol.PublicKey // set by prepare
}

func (addLinkCmd) Help() string {
	return "It doesn't contact Discord, and doesn't check the account's age or its membership of your Discord server.\n\n" +
		examples("opence-master add-link ed25519:08c4... 80351110224678912 nelly")
}

func (c *addLinkCmd) prepare(context.Context, *env) (err error) {
	c.key, err = protocol.ParsePublicKey(c.PublicKey)
	return err
}

func (c *addLinkCmd) Run(ctx context.Context, accounts *players.Accounts, actor audit.Actor, out *output) error {
	return out.printOutcome(accounts.Add(ctx, actor, players.Player{ID: c.DiscordID, Name: c.Name}, c.key))
}

type removeLinkCmd struct {
	DiscordID protocol.DiscordID `arg:"" help:"The account's Discord id, which is all digits."`
	KeyID     string             `arg:"" help:"The key's id, from list-links."`
}

func (removeLinkCmd) Help() string {
	return examples("opence-master remove-link 80351110224678912 41cea55b89103af6")
}

func (c *removeLinkCmd) Run(ctx context.Context, accounts *players.Accounts, actor audit.Actor, out *output) error {
	return out.printOutcome(accounts.Unlink(ctx, actor, c.DiscordID, protocol.KeyID(strings.ToLower(c.KeyID))))
}

type revokeLinkCmd struct {
	DiscordID protocol.DiscordID `arg:"" help:"The account's Discord id, which is all digits."`
	Reason    string             `arg:"" help:"Why. The game shows it to the player."`
}

func (revokeLinkCmd) Help() string {
	return "Passes that were issued already work until they expire.\n\n" +
		examples(`opence-master revoke-link 80351110224678912 "Ban evasion"`)
}

func (c *revokeLinkCmd) Run(ctx context.Context, accounts *players.Accounts, actor audit.Actor, out *output) error {
	return out.printOutcome(accounts.Revoke(ctx, actor, c.DiscordID, c.Reason))
}

type liftLinkCmd struct {
	DiscordID protocol.DiscordID `arg:"" help:"The account's Discord id, which is all digits."`
}

func (liftLinkCmd) Help() string { return examples("opence-master lift-link 80351110224678912") }

func (c *liftLinkCmd) Run(ctx context.Context, accounts *players.Accounts, actor audit.Actor, out *output) error {
	return out.printOutcome(accounts.Lift(ctx, actor, c.DiscordID))
}
