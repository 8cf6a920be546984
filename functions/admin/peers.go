package admin

import (
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/peers"
)

const peersPath = home + "/peers"

func (s *site) peersSection() section {
	return section{
		label:    "Peers",
		pages:    []page{newPage(s, peersPath, "Peers", "peers.html", s.showPeers)},
		concerns: s.peerConcerns,
	}
}

type peersPage struct {
	Peers []peers.Status
	Line  protocol.Master // ours, which each peer must have
}

func (s *site) showPeers(v *visit) (p peersPage, err error) {
	if p.Line, err = s.Line(v.ctx); err != nil {
		return p, err
	}
	p.Peers, err = peers.Statuses(v.ctx, s.Store, s.Settings, s.Key.ID())
	return p, err
}

func (s *site) peerConcerns(v *visit) (concerns []concern, err error) {
	statuses, err := peers.Statuses(v.ctx, s.Store, s.Settings, s.Key.ID())
	for _, peer := range statuses {
		if peer.Trusted && peer.FailingSince != 0 {
			concerns = append(concerns, concern{
				Text: "Peer " + s.masterName(peer.KeyID) + " is failing", Detail: sentence(peer.LastError), Path: peersPath, Urgent: true,
			})
		}
	}
	return concerns, err
}
