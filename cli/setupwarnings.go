package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/opence-serverless/master/cli/alarms"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/master"
)

// warnOfMissingSetup warns of settings that would keep people from publishing or applying, or the owner from getting alarms.
// A master that only its own machine can reach gets no warning.
func warnOfMissingSetup(ctx context.Context, out *output, m *master.Master) {
	s := m.Settings
	host, _, _ := net.SplitHostPort(s.Listen) // Load has checked it
	address, _ := netip.ParseAddr(host)       // a name gives the zero address
	listensOnLoopback := address.IsLoopback() || host == "localhost"
	if listensOnLoopback && (s.PublicURL == "" || config.LoopbackURL(s.PublicURL)) {
		return
	}
	_, botErr := discord.Open(ctx, s.Discord, m.Secrets)
	alarmsErr := alarms.Sender{Settings: s, Secrets: m.Secrets}.Check(ctx)
	for _, problem := range []struct {
		holds   bool
		warning string
	}{
		{s.PublicURL == "", "the masters.txt line has an address that only this machine can use: set domain or public_url"},
		{strings.HasPrefix(s.PublicURL, "http://"), "public_url is not HTTPS, so no other machine can publish a server"},
		{!s.ServesTLS() && len(s.TrustedProxies) == 0,
			"the master has no way to serve HTTPS, so no other machine can publish a server: " +
				"set domain, tls_cert or trusted_proxies"},
		{s.ServesTLS() && listensOnLoopback && len(s.TrustedProxies) == 0,
			`listen is on loopback, so no other machine can connect: set it to ":443"`},
		{s.Contact == "" && s.Discord.Invite == "", "nobody can ask to have a server listed: set contact or discord_invite"},
		{s.Discord.Enabled() && botErr != nil, fmt.Sprint(botErr)},
		{s.Discord.Enabled() && s.Discord.Channel == "", "no approver will see an application: set discord_channel"},
		{s.Discord.Enabled() && len(s.Discord.ApproverRoles) == 0,
			"nobody can approve an application in Discord: set discord_approver_roles"},
		{alarmsErr != nil, fmt.Sprint(alarmsErr)},
	} {
		if problem.holds {
			out.warnf("%s", problem.warning)
		}
	}
}
