package admin

import (
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/peers"
)

const peersPath = home + "/peers"

func (h *handler) peersSection() section {
	return section{
		label:  "Peers",
		pages:  []page{newPage(h, peersPath, "Peers", "peers.html", h.showPeers)},
		alerts: h.peerAlerts,
	}
}

type peersPage struct {
	Peers []peers.Status
	Line  protocol.Master // this master's line, which each peer must add to its settings
}

func (h *handler) showPeers(req *request) (p peersPage, err error) {
	p.Line, err = h.identity.Line(req.ctx)
	if err != nil {
		return p, err
	}
	p.Peers, err = peers.Statuses(req.ctx, h.store, h.settings, h.identity.KeyID())
	return p, err
}

func (h *handler) peerAlerts(req *request) (alerts []alert, err error) {
	statuses, err := peers.Statuses(req.ctx, h.store, h.settings, h.identity.KeyID())
	for _, peer := range statuses {
		if peer.Trusted && peer.FailingSince != 0 {
			alerts = append(alerts, alert{
				Text: "Peer " + h.masterName(peer.KeyID) + " is failing", Detail: sentence(peer.LastError),
				Path: peersPath, Urgent: true,
			})
		}
	}
	return alerts, err
}
