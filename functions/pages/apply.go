package pages

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type applyPage struct {
	Setup         setup
	Contact       contact
	Operator      string
	Invite        string
	Bot           bool
	RequireProof  bool
	Probing       bool
	Peered        bool
	DefaultQuota  int
	MaxName       int
	ChallengeLife time.Duration
}

func (h *handler) apply() pageFunc {
	view := html.Parse[applyPage](h.mux, templates, "templates/apply.html", "templates/setup.html", "templates/contact.html")
	render := func(setup setup) (*api.Body, error) {
		s := h.settings
		page := html.Page{
			Title: "Host a server", Section: "/apply", Description: "How to get your OpenCE server onto this master's list.",
		}
		return view.Public(page, applyPage{
			Setup: setup, Contact: newContact(s.Contact), Invite: s.Discord.Invite, Bot: s.Discord.Enabled(),
			RequireProof: s.RequireProof, Probing: s.Probe, Peered: len(s.Peering.Peers) > 0,
			DefaultQuota: s.DefaultQuota, ChallengeLife: applications.ChallengeLife,
			Operator: s.Operator, MaxName: protocol.MaxName,
		})
	}
	var rendered api.Cache[setup]
	return func(r *http.Request) (*api.Body, error) {
		setup, err := h.setup(r.Context())
		if err != nil {
			return nil, err
		}
		return rendered.Get(setup, "", func() (*api.Body, error) { return render(setup) })
	}
}

// builtIn is the line of the master that the game uses while masters.txt names none.
const builtIn = "https://master.opencommunityedition.com ed25519:89f4eda71229f11f3538679f49ef7fb0c2b407b380093f7f4fe02105b92225aa"

// setup is what someone needs to add this master to their game.
type setup struct {
	Line    string
	BuiltIn string // empty if this master is the built-in one
	Local   bool   // the line works only on the master's own machine
}

// setup never reads the request's Host, which on AWS is the function's and elsewhere is the caller's to choose.
func (h *handler) setup(ctx context.Context) (setup, error) {
	line, err := h.identity.Line(ctx)
	if err != nil {
		return setup{}, err
	}
	s := setup{Line: line.String(), Local: config.LoopbackURL(line.URL)}
	if !strings.HasSuffix(builtIn, line.Key.String()) {
		s.BuiltIn = builtIn
	}
	return s, nil
}
