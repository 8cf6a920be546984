package cli

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/web/sessions"
)

type sessionCommands struct {
	Login        loginCmd        `cmd:"" help:"Print a link that signs you in to the admin pages."`
	ListSessions listSessionsCmd `cmd:"" help:"List who is signed in to the admin pages."`
	EndSession   endSessionCmd   `cmd:"" help:"Sign someone, or everyone, out of the admin pages."`
}

type loginCmd struct {
	Name string `help:"Who the link is for, as the audit trail will name them. By default, your user name." placeholder:"NAME"`
	URL  string `help:"The master's URL as your browser reaches it, if that is not its public one." placeholder:"URL"`
}

func (loginCmd) Help() string {
	return "The link works once, within 30 minutes. Whoever has it can become an admin.\n\n" +
		examples("opence-master login", `opence-master --stack main login --name "Sam"`,
			"opence-master login --url http://127.0.0.1:9000")
}

const maxAdminName = 64

func (c *loginCmd) prepare(context.Context, *env) error {
	c.Name = strings.TrimSpace(c.Name)
	if utf8.RuneCountInString(c.Name) > maxAdminName || printable(c.Name) != c.Name {
		return usageError("--name must be up to 64 printable characters")
	}
	if c.URL != "" && !sessions.SafeForLinks(c.URL) {
		return usageError("--url must be an https:// URL, or an http:// one on loopback, with no query")
	}
	return nil
}

func (c *loginCmd) Run(
	ctx context.Context, e *env, settings *config.Settings, identity *config.Identity, admins *sessions.Sessions,
	person audit.Actor,
) error {
	person.Name = cmp.Or(c.Name, person.Name)
	url, err := c.masterURL(ctx, e, settings, identity)
	if err != nil {
		return err
	}
	link, err := admins.NewLink(ctx, person, url)
	if err == nil {
		e.printf("%s", link)
	}
	return err
}

func (c *loginCmd) masterURL(
	ctx context.Context, e *env, settings *config.Settings, identity *config.Identity,
) (string, error) {
	if c.URL != "" {
		return c.URL, nil
	}
	line, err := identity.Line(ctx)
	if err != nil {
		return "", err
	}
	if local := settings.LocalURL(); !sessions.SafeForLinks(line.URL) && e.stack == "" && sessions.SafeForLinks(local) {
		e.warnf("%s is not HTTPS, so open this link on the master's own machine, or through an SSH tunnel", line.URL)
		return local, nil
	}
	return line.URL, nil
}

type listSessionsCmd struct{ jsonFlag }

func (listSessionsCmd) Help() string { return examples("opence-master list-sessions --json") }

func (c *listSessionsCmd) Run(ctx context.Context, admins *sessions.Sessions, out *output) error {
	all, err := admins.List(ctx)
	if err != nil {
		return err
	}
	return table[sessions.Session]{
		heading: []string{"ID", "NAME", "LINK FROM", "DISCORD ID", "STARTED", "EXPIRES"},
		cells: func(s sessions.Session) []string {
			return []string{string(s.ID), s.Person.Name, string(s.Person.Via), s.Person.DiscordID,
				formatTime(s.Started), formatTime(s.Expires)}
		},
		empty: "no sessions",
	}.print(out, c.jsonFlag, all)
}

type endSessionCmd struct {
	Session sessions.ID `arg:"" optional:"" help:"Its id, from list-sessions."`
	All     bool        `help:"End every session, and cancel every sign-in link that is still unused."`
}

func (endSessionCmd) Help() string {
	return examples("opence-master end-session 3f9a1c07b2de", "opence-master end-session --all")
}

func (c *endSessionCmd) prepare(context.Context, *env) error {
	if c.All == (c.Session != "") {
		return usageError("give either a session's id or --all")
	}
	return nil
}

func (c *endSessionCmd) Run(ctx context.Context, admins *sessions.Sessions, actor audit.Actor, out *output) error {
	if c.All {
		ended, err := admins.EndAll(ctx, actor)
		if err == nil {
			out.printf("ended every session (%d), and cancelled every unused sign-in link", ended)
		}
		return err
	}
	ended, err := admins.End(ctx, actor, c.Session)
	if err == nil {
		out.printf("ended session %s of %s", ended.ID, ended.Person.Name)
	}
	return err
}
