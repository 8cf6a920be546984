package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers/lookup"
)

type applicationCommands struct {
	Challenge        challengeCmd        `cmd:"" help:"Print a one-time text (a nonce) that an applicant signs to prove that a key is theirs."`
	AddApplication   addApplicationCmd   `cmd:"" help:"Enter an application for an operator, without Discord."`
	ListApplications listApplicationsCmd `cmd:"" help:"List the pending applications."`
	Approve          approveCmd          `cmd:"" help:"Approve one application, or several. Each becomes a publisher, which may list servers."`
	Deny             denyCmd             `cmd:"" help:"Refuse one application, or several."`
}

// count is a flag's number from 1 up, or 0 if the flag is absent or empty.
type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if len(text) > 0 && (err != nil || n < 1) {
		return errors.New("must be a whole number, from 1 up")
	}
	*c = count(n)
	return nil
}

type challengeCmd struct {
	DiscordID string `help:"The Discord user that the nonce is for." placeholder:"ID"`
}

func (challengeCmd) Help() string {
	return "The nonce is good for 24 hours. The applicant signs it with: halo --server --sign NONCE\n\n" +
		examples("opence-master challenge")
}

func (c *challengeCmd) Run(ctx context.Context, apps *applications.Applications, out *output) error {
	nonce, err := apps.Challenge(ctx, c.DiscordID)
	if err == nil {
		out.printf("%s", nonce)
	}
	return err
}

type addApplicationCmd struct {
	DisplayName    string `required:"" help:"The publisher's name in the list." placeholder:"NAME"`
	PublicKey      string `required:"" help:"The publisher's key." placeholder:"ed25519:HEX"`
	Servers        count  `help:"How many servers it will run at once: 1 by default." placeholder:"N"`
	Region         string `help:"The region that the servers are in, such as eu." placeholder:"REGION"`
	Note           string `help:"Anything else for the approvers." placeholder:"TEXT"`
	ProofNonce     string `help:"The nonce that \"challenge\" printed." placeholder:"NONCE"`
	ProofSignature string `help:"The applicant's signature of that nonce, in hex or base64." placeholder:"SIGNATURE"`
	DiscordID      string `help:"The applicant's Discord id." placeholder:"ID"`
	DiscordName    string `help:"The applicant's Discord name." placeholder:"NAME"`
	Approve        bool   `help:"Approve it at once."`
	quotaFlag
}

func (c *addApplicationCmd) prepare(ctx context.Context, e *env) error {
	if c.Quota != 0 && !c.Approve {
		return usageError("--quota needs --approve")
	}
	return c.quotaFlag.prepare(ctx, e)
}

func (addApplicationCmd) Help() string {
	return examples(`opence-master add-application --display-name "Gulch Club" --public-key ed25519:d75a... \`,
		"  --proof-nonce opence-apply-1760900000-0123456789abcdef --proof-signature 8e7d... --approve")
}

func (c *addApplicationCmd) Run(
	ctx context.Context, apps *applications.Applications, actor audit.Actor, out *output,
) error {
	key, err := protocol.ParsePublicKey(c.PublicKey)
	if err != nil {
		return fmt.Errorf("--public-key: %w", err)
	}
	a, err := apps.Apply(ctx, actor, applications.Form{
		Name: c.DisplayName, Key: key, Servers: cmp.Or(int(c.Servers), 1), Region: c.Region, Note: c.Note,
		Proof:   applications.Proof{Nonce: c.ProofNonce, Signature: c.ProofSignature},
		Contact: registry.Contact{DiscordID: c.DiscordID, DiscordName: c.DiscordName},
	})
	if errors.Is(err, applications.ErrNotTheirNonce) {
		return fmt.Errorf("%w. Give challenge and add-application the same --discord-id, or give neither one", err)
	}
	if err != nil {
		return err
	}
	out.printf("application %s: key %s, %s, proof of key %t", a.ID, key.ID(), a.Status, a.Proven)
	if !c.Approve {
		return nil
	}
	result, err := apps.Approve(ctx, actor, a.ID, int(c.Quota))
	return out.printOutcome(result.Outcome, err)
}

type listApplicationsCmd struct {
	jsonFlag
	All bool `help:"List the decided ones too."`
}

func (listApplicationsCmd) Help() string {
	return examples("opence-master list-applications --all --json")
}

func (c *listApplicationsCmd) Run(ctx context.Context, apps *applications.Applications, out *output) error {
	read, empty := apps.Pending, "no pending applications"
	if c.All {
		read, empty = apps.All, "no applications"
	}
	all, err := read(ctx)
	if err != nil {
		return err
	}
	return table[applications.Application]{
		heading: []string{"ID", "STATUS", "NAME", "KEY", "PROOF", "SERVERS", "REGION", "APPLICANT", "CREATED", "NOTE"},
		cells: func(a applications.Application) []string {
			applicant := cmp.Or(a.Contact.DiscordName, a.Contact.DiscordID, a.Contact.Email)
			return []string{string(a.ID), string(a.Status), a.Name, string(a.PublicKey.ID()), yesNo(a.Proven),
				fmt.Sprint(a.Servers), a.Region, applicant, formatTime(a.Created), a.Note}
		},
		empty: empty,
	}.print(out, c.jsonFlag, all)
}

// quotaFlag is the flag of a command that approves.
type quotaFlag struct {
	Quota count `help:"How many servers it may run at once. By default, the larger of MASTER_DEFAULT_QUOTA and the number asked for." placeholder:"N"`
}

var errBadQuota = usageError(fmt.Sprintf("a quota must be from 1 to %d", registry.MaxQuota))

func (f *quotaFlag) prepare(context.Context, *env) error {
	if f.Quota > registry.MaxQuota {
		return errBadQuota
	}
	return nil
}

// applicationsArg is the argument of a decision about applications.
type applicationsArg struct {
	Application []string `arg:"" sep:"none" help:"Each application's name or id."`
}

// decideEach decides nothing unless it knows every name.
func (a applicationsArg) decideEach(ctx context.Context, names *lookup.Names, out *output,
	decide func(protocol.ApplicationID) (applications.Result, error),
) error {
	var ids []protocol.ApplicationID
	for _, typed := range a.Application {
		id, err := names.Application(ctx, typed)
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}
	_, refusals, err := applications.DecideEach(ids, func(id protocol.ApplicationID) (applications.Result, error) {
		result, err := decide(id)
		return result, out.printOutcome(result.Outcome, err)
	})
	return errors.Join(append(refusals, err)...)
}

type approveCmd struct {
	applicationsArg
	quotaFlag
}

func (approveCmd) Help() string {
	return examples("opence-master approve a_kz3c5lb2xvq7mdpa --quota 8", `opence-master approve "Gulch Club" "Sniper Den"`)
}

func (c *approveCmd) Run(
	ctx context.Context, names *lookup.Names, apps *applications.Applications, actor audit.Actor, out *output,
) error {
	return c.decideEach(ctx, names, out, func(id protocol.ApplicationID) (applications.Result, error) {
		return apps.Approve(ctx, actor, id, int(c.Quota))
	})
}

type denyCmd struct {
	applicationsArg
	Reason string `required:"" help:"The reason, which the applicant sees." placeholder:"TEXT"`
}

func (denyCmd) Help() string {
	return examples(`opence-master deny a_kz3c5lb2xvq7mdpa --reason "That name is another community's"`)
}

func (c *denyCmd) Run(
	ctx context.Context, names *lookup.Names, apps *applications.Applications, actor audit.Actor, out *output,
) error {
	return c.decideEach(ctx, names, out, func(id protocol.ApplicationID) (applications.Result, error) {
		return apps.Deny(ctx, actor, id, c.Reason)
	})
}
