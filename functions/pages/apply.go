package pages

import (
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type applyPage struct {
	Setup         setup
	Contact       contact
	Invite        string
	Bot           bool
	RequireProof  bool
	Probing       bool
	Peered        bool
	DefaultQuota  int
	ChallengeLife time.Duration
}

func (h *handler) apply() pageFunc {
	view := html.Parse[applyPage](h.mux, templates, "templates/apply.html", "templates/setup.html",
		"templates/contact.html")
	return func(r *http.Request) (*api.Body, error) {
		setup, err := h.setup(r.Context())
		if err != nil {
			return nil, err
		}
		s := h.settings
		return view.Public(
			html.Page{
				Title: "Host a server", Section: "/apply",
				Description: "How to get your OpenCE server onto this master's list.",
			},
			applyPage{
				Setup: setup, Contact: newContact(s.Contact), Invite: s.Discord.Invite, Bot: s.Discord.Enabled(),
				RequireProof: s.RequireProof,
				Probing:      s.Probe, Peered: len(s.Peering.Peers) > 0, DefaultQuota: s.DefaultQuota,
				ChallengeLife: applications.ChallengeLife,
			})
	}
}
