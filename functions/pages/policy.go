package pages

import (
	"html/template"
	"net/http"
	"net/mail"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/pagetext"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// policyPage is the privacy page or the terms: who runs the master, a text
// that they may replace, and the facts.
type policyPage struct {
	Title, Operator     string
	Contact, DataPolicy contact
	Text                pagetext.Text
	TextHTML            template.HTML
	Facts               facts
}

// facts are the master's features, limits and retention times. They come from the
// settings and constants that decide its behaviour, so the pages can't get out of date.
type facts struct {
	Probing, ServesAddresses, LogsAddresses bool
	Bot, Peered, Linking, Netlist           bool
	History                                 bool
	OnDynamoDB                              bool
	BackupDays, DailyBackupDays             int

	DefaultQuota, ListRate, PublishRate int
	TTL                                 time.Duration

	ClosedServer, SilentServer, Address, Names, ClosedApplication time.Duration
	Figures, Games, Samples                                       time.Duration
	AdminSession, Link, LinkSignIn, LinkSession, Pass             time.Duration
}

func factsOf(s *config.Settings) facts {
	return facts{
		Probing: s.Probe, ServesAddresses: s.ServeAddresses, LogsAddresses: s.LogAddresses,
		Bot: s.Discord.Enabled(), Peered: len(s.Peering.Peers) > 0, Linking: s.Discord.ClientID != "",
		Netlist: s.NetlistWanted(), OnDynamoDB: s.OnDynamoDB(), BackupDays: store.BackupDays, DailyBackupDays: s.BackupDays,

		DefaultQuota: s.DefaultQuota, ListRate: s.ListRate, PublishRate: s.PublishRate, TTL: protocol.TTL * time.Second,

		ClosedServer: servers.ClosedRetention, SilentServer: servers.SilentRetention, Address: servers.AddressRetention,
		Names: servers.NameRetention, ClosedApplication: applications.ClosedRetention, AdminSession: sessions.Life,
		Link: players.Retention, LinkSignIn: players.OAuthTTL, LinkSession: players.SessionTTL, Pass: s.Links.PassTTL,

		History: s.History, Figures: history.Retention, Games: history.GameRetention, Samples: history.SampleRetention,
	}
}

func (h *handler) policy(which pagetext.Page, title, description string) pageFunc {
	view := html.Parse[policyPage](h.mux, templates, "templates/policy.html", "templates/contact.html",
		"templates/"+string(which)+".html")
	render := func(text pagetext.Text) (*api.Body, error) {
		s := h.settings
		content := policyPage{
			Title: title, Operator: s.Operator, Contact: newContact(s.Contact), Text: text, Facts: factsOf(s),
		}
		if which == pagetext.Privacy {
			content.DataPolicy = newContact(s.DataPolicy)
		}
		var err error
		content.TextHTML, err = content.Text.HTML()
		if err != nil {
			return nil, err
		}
		return view.Public(html.Page{Title: title, Description: description}, content)
	}
	var rendered api.Cache[pagetext.Text]
	return func(r *http.Request) (*api.Body, error) {
		text, err := h.texts.Get(r.Context(), which)
		if err != nil {
			return nil, err
		}
		return rendered.Get(text, "", func() (*api.Body, error) { return render(text) })
	}
}

// contact is a setting of free text, which is linked if all of it is a URL or an e-mail address.
type contact struct{ Text, Link string }

func newContact(text string) contact {
	u, err := url.Parse(text)
	if err == nil && !strings.Contains(text, " ") && slices.Contains([]string{"https", "http", "mailto"}, u.Scheme) {
		return contact{Text: text, Link: text}
	}
	if address, err := mail.ParseAddress(text); err == nil && strings.Contains(address.Address, ".") {
		return contact{Text: text, Link: "mailto:" + address.Address}
	}
	return contact{Text: text}
}
