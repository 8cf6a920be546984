package admin

import (
	"cmp"
	"html/template"
	"net/url"
	"strings"

	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/web/html"
)

func (h *handler) templateFuncs() template.FuncMap {
	return template.FuncMap{
		"sentence":     sentence,
		"join":         strings.Join,
		"tone":         toneOf,
		"contact":      contactName,
		"master":       h.masterName,
		"standing":     func(p registry.Publisher) protocol.Status { return h.publisherRow(p).Standing.Status },
		"trusted":      h.registry.Trusts,
		"subjectPath":  subjectPath,
		"serverPath":   serverPath,
		"serverName":   serverName,
		"accountState": accountState,
		"ruleState":    fingerprint[netlist.Rule],
	}
}

// sentence returns a message as a sentence, or "" for none.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	return html.Sentence(&protocol.Error{Message: text})
}

func toneOf(status protocol.Status) tone {
	switch status {
	case protocol.Approved, protocol.Active:
		return toneOK
	case protocol.Pending, protocol.Suspended:
		return toneWarn
	case protocol.Denied, protocol.Revoked:
		return toneDanger
	}
	return ""
}

func contactName(c registry.Contact) string { return cmp.Or(c.DiscordName, c.DiscordID, c.Email) }

// masterName names a master by its host, if it is a peer.
func (h *handler) masterName(id protocol.KeyID) string {
	if id == h.identity.KeyID() {
		return "this master"
	}
	for _, peer := range h.settings.Peering.Peers {
		if u, err := url.Parse(peer.URL); err == nil && peer.Key.ID() == id {
			return u.Host + u.Path
		}
	}
	return "master " + string(id)
}

// subjectPath returns the page of an audit entry's subject, if it has one.
func subjectPath(subject string) string {
	switch {
	case protocol.PublisherID(subject).Valid():
		return publishersPath + "/" + subject
	case protocol.ApplicationID(subject).Valid():
		return applicationsPath + "/" + subject
	}
	return ""
}

func serverPath(ref servers.Ref) string {
	return publishersPath + "/" + string(ref.Publisher) + "/servers/" + string(ref.ID)
}

func serverName(r status.Report) string {
	return cmp.Or(strings.TrimSpace(r.Server.Game.Name), string(r.Server.Instance), string(r.Server.ID))
}
