package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/store"
)

type publisherCommands struct {
	ListPublishers listPublishersCmd `cmd:"" help:"List the publishers, with their status."`
	Suspend        suspendCmd        `cmd:"" help:"Take a publisher's servers off the list, until you resume it or for a set time."`
	Resume         resumeCmd         `cmd:"" help:"Lift this master's suspension of a publisher."`
	Revoke         revokeCmd         `cmd:"" help:"Revoke a publisher, or one key, for good."`
	Quota          quotaCmd          `cmd:"" help:"Set how many servers a publisher may run at once."`
	Rename         renameCmd         `cmd:"" help:"Change a publisher's name."`
	AddKey         addKeyCmd         `cmd:"" help:"Give a publisher another key."`
	Note           noteCommands      `cmd:"" help:"Keep private notes on publishers."`
	ForgetContact  forgetContactCmd  `cmd:"" help:"Erase a publisher's contact details. Its servers stay listed."`
}

type listPublishersCmd struct{ jsonFlag }

func (listPublishersCmd) Help() string { return examples("opence-master list-publishers --json") }

func (c *listPublishersCmd) Run(ctx context.Context, reg *registry.Registry, out *output) error {
	publishers, err := reg.Publishers(ctx)
	if err != nil {
		return err
	}
	type row struct {
		registry.Publisher
		Status     protocol.Status `json:"status"`
		Quota      int             `json:"quota"`
		ActiveKeys []string        `json:"active_keys"`
	}
	rows := make([]row, len(publishers))
	for i, p := range publishers {
		standing := reg.Standing(p)
		rows[i] = row{
			Publisher: p, Status: cmp.Or(standing.Status, "untrusted"), Quota: standing.Quota, ActiveKeys: []string{},
		}
		for _, id := range reg.ActiveKeys(p) {
			rows[i].ActiveKeys = append(rows[i].ActiveKeys, string(id))
		}
	}
	return table[row]{
		heading: []string{"ID", "STATUS", "NAME", "QUOTA", "SINCE", "ORIGIN", "ACTIVE KEYS"},
		cells: func(r row) []string {
			return []string{string(r.ID), string(r.Status), r.Name, fmt.Sprint(r.Quota), formatTime(r.Since),
				string(r.Origin), strings.Join(r.ActiveKeys, " ")}
		},
		empty: "no publishers",
	}.print(out, c.jsonFlag, rows)
}

// publisherArg is the argument of a command about a publisher.
type publisherArg struct {
	Publisher string `arg:"" help:"Its name or id."`
}

// ProvidePublisher gives Run the id of the publisher that the argument names.
func (a publisherArg) ProvidePublisher(ctx context.Context, e *env) (protocol.PublisherID, error) {
	m, err := e.master(ctx)
	if err != nil {
		return "", err
	}
	return newNames(m).Publisher(ctx, a.Publisher)
}

// reasonFlag is the flag of a decision whose reason the operator sees.
type reasonFlag struct {
	Reason string `help:"The reason, which the operator sees in the game's log." placeholder:"TEXT"`
}

// lengthFlag is the flag of a decision that can end by itself.
type lengthFlag struct {
	For string `help:"Undo it automatically after this long, such as 12h, 7d or 2w." placeholder:"LENGTH"`

	length time.Duration // set by prepare
}

func (f *lengthFlag) prepare(context.Context, *env) (err error) {
	f.length, err = registry.ParseLength(f.For)
	if err != nil {
		return usageError("--for: " + err.Error())
	}
	return nil
}

type suspendCmd struct {
	publisherArg
	reasonFlag
	lengthFlag
}

func (suspendCmd) Help() string {
	return examples(`opence-master suspend "Gulch Club" --reason "Fake player counts"`,
		"opence-master suspend p_kz3c5lb2xvq7mdpa --for 7d")
}

func (c *suspendCmd) Run(
	ctx context.Context, id protocol.PublisherID, reg *registry.Registry, actor audit.Actor, out *output,
) error {
	return out.printOutcome(reg.Suspend(ctx, actor, id, c.Reason, c.length))
}

type resumeCmd struct{ publisherArg }

func (resumeCmd) Help() string { return examples("opence-master resume p_kz3c5lb2xvq7mdpa") }

func (c *resumeCmd) Run(
	ctx context.Context, id protocol.PublisherID, reg *registry.Registry, actor audit.Actor, out *output,
) error {
	return out.printOutcome(reg.Resume(ctx, actor, id))
}

type revokeCmd struct {
	Subject string `arg:"" name:"publisher-or-key-id" help:"A publisher's name or id, or a key id."`
	reasonFlag
}

func (revokeCmd) Help() string {
	return "This can't be undone, and the game stops publishing here. On a terminal it asks first.\n\n" +
		examples("opence-master revoke p_kz3c5lb2xvq7mdpa", `opence-master revoke 21fe31dfa154a261 --reason "Leaked"`)
}

func (c *revokeCmd) Run(
	ctx context.Context, names *lookup.Names, reg *registry.Registry, actor audit.Actor, term terminal, out *output,
) error {
	if key := protocol.KeyID(strings.ToLower(c.Subject)); key.Valid() {
		holder, err := reg.KeyHolder(ctx, key)
		if err != nil {
			return err
		}
		if err := confirmRevoke(ctx, term, reg, fmt.Sprintf("key %s of", key), holder.Publisher); err != nil {
			return err
		}
		return out.printOutcome(reg.RevokeKey(ctx, actor, key, c.Reason))
	}
	id, err := names.Publisher(ctx, c.Subject)
	if err != nil {
		return err
	}
	if err := confirmRevoke(ctx, term, reg, "publisher", id); err != nil {
		return err
	}
	return out.printOutcome(reg.Revoke(ctx, actor, id, c.Reason))
}

func confirmRevoke(ctx context.Context, term terminal, reg *registry.Registry, what string, id protocol.PublisherID) error {
	p, err := reg.Publisher(ctx, id)
	if err != nil && !store.IsDamage(err) { // a damaged publisher can still be revoked
		return err
	}
	return term.confirm(ctx, fmt.Sprintf("Revoke %s %q (%s) for good? This can't be undone.", what, p.Name, id))
}

type quotaCmd struct {
	publisherArg
	Servers int `arg:"" help:"From 1 to 1000."`
}

func (quotaCmd) Help() string { return examples("opence-master quota p_kz3c5lb2xvq7mdpa 12") }

func (c *quotaCmd) prepare(context.Context, *env) error {
	if c.Servers < 1 || c.Servers > registry.MaxQuota {
		return errBadQuota
	}
	return nil
}

func (c *quotaCmd) Run(
	ctx context.Context, id protocol.PublisherID, reg *registry.Registry, actor audit.Actor, out *output,
) error {
	return out.printOutcome(reg.SetQuota(ctx, actor, id, c.Servers))
}

type renameCmd struct {
	publisherArg
	Name string `arg:"" help:"The new name: 3 to 32 characters of plain ASCII."`
}

func (renameCmd) Help() string {
	return examples(`opence-master rename p_kz3c5lb2xvq7mdpa "Gulch Club"`)
}

func (c *renameCmd) Run(
	ctx context.Context, id protocol.PublisherID, reg *registry.Registry, actor audit.Actor, out *output,
) error {
	return out.printOutcome(reg.Rename(ctx, actor, id, c.Name))
}

type addKeyCmd struct {
	publisherArg
	PublicKey string `arg:"" help:"The new key's public half, which begins with ed25519:."`

	key protocol.PublicKey // set by prepare
}

func (addKeyCmd) Help() string {
	return examples("opence-master add-key p_kz3c5lb2xvq7mdpa ed25519:d75a...")
}

func (c *addKeyCmd) prepare(context.Context, *env) (err error) {
	c.key, err = protocol.ParsePublicKey(c.PublicKey)
	return err
}

func (c *addKeyCmd) Run(
	ctx context.Context, id protocol.PublisherID, reg *registry.Registry, actor audit.Actor, out *output,
) error {
	return out.printOutcome(reg.AddKey(ctx, actor, id, c.key))
}

type forgetContactCmd struct{ publisherArg }

func (forgetContactCmd) Help() string {
	return "It erases the Discord id, name and e-mail address, and the application's note, " +
		"also from its post in the log channel. " +
		"This can't be undone. Afterwards nobody can manage the publisher in Discord, and nobody is told of decisions " +
		"about it.\n\n" +
		examples("opence-master forget-contact p_kz3c5lb2xvq7mdpa")
}

func (c *forgetContactCmd) Run(
	ctx context.Context, id protocol.PublisherID, apps *applications.Applications, actor audit.Actor, out *output,
) error {
	return out.printOutcome(apps.ForgetContact(ctx, actor, id))
}
