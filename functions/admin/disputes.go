package admin

import (
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/web/html"
)

const disputesPath = home + "/disputes"

func (s *site) disputesSection() section {
	return section{
		label:    "Disputes",
		pages:    []page{newPage(s, disputesPath, "Disputes", "disputes.html", s.listDisputes)},
		concerns: s.disputeConcerns,
	}
}

// dispute is two publishers' servers that published one host key.
type dispute struct {
	servers.Refusal
	Loser, Holder status.Report
	HolderGone    bool // the master no longer knows the holder
	Open          bool
}

// disputes returns the last day's, the open ones first.
func (s *site) disputes(v *visit) ([]dispute, error) {
	refusals, err := s.Servers.Disputes(v.ctx)
	if err != nil || len(refusals) == 0 {
		return nil, err
	}
	reports, err := v.reports()
	if err != nil {
		return nil, err
	}
	byRef := make(map[servers.Ref]status.Report, len(reports))
	for _, r := range reports {
		byRef[r.Server.Ref] = r
	}
	var open, over []dispute
	for _, refusal := range refusals {
		holder, known := byRef[refusal.Rival]
		d := dispute{Refusal: refusal, Loser: byRef[refusal.Ref], Holder: holder, HolderGone: !known}
		if d.Open, err = s.isOpen(v, d); err != nil {
			return nil, err
		}
		if d.Open {
			open = append(open, d)
		} else {
			over = append(over, d)
		}
	}
	return append(open, over...), nil
}

// isOpen reports whether one server still holds the key, and the other still wants it.
func (s *site) isOpen(v *visit, d dispute) (bool, error) {
	// A refusal that goes on is written again at each RefusalRefresh.
	lapsed := s.Now().Sub(time.Unix(d.Last, 0)) > 2*servers.RefusalRefresh
	if lapsed || d.Loser.Live || !d.Holder.Live || d.Holder.Flags.Hidden {
		return false, nil
	}
	for _, id := range []protocol.PublisherID{d.Publisher, d.Rival.Publisher} {
		if p, err := s.Registry.Publisher(v.ctx, id); err != nil || s.Registry.Standing(p).Status != protocol.Approved {
			return false, err
		}
	}
	return true, nil
}

func (s *site) listDisputes(v *visit) (l listing[dispute], err error) {
	search, err := parseSearch(v.r.URL.Query())
	if err != nil {
		return l, err
	}
	all, err := s.disputes(v)
	return paginate(search, all), err
}

func (s *site) disputeConcerns(v *visit) ([]concern, error) {
	all, err := s.disputes(v)
	if open := slices.DeleteFunc(all, func(d dispute) bool { return !d.Open }); len(open) > 0 {
		return []concern{{
			Text:   html.Count(len(open), "dispute") + " over a host key",
			Detail: "Two publishers have published the same game, and one is being refused.",
			Path:   disputesPath,
		}}, nil
	}
	return nil, err
}
