package admin

import (
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
)

type serverPage struct {
	status.Report
	Published bool // some publish of its was taken, so there is a record
	CanProbe  bool
	Probing   bool // the master probes at all
}

func (s *site) loadServer(v *visit) (status.Report, error) {
	ref := servers.Ref{Publisher: protocol.PublisherID(v.r.PathValue("publisher")), ID: protocol.ServerID(v.r.PathValue("server"))}
	if !ref.Publisher.Valid() || !ref.ID.Valid() {
		return status.Report{}, protocol.Refuse(protocol.CodeNotFound, "there is no such server")
	}
	return s.Status.Report(v.ctx, ref)
}

func (s *site) showServer(v *visit) (serverPage, error) {
	r, err := s.loadServer(v)
	v.title, v.seen = serverName(r), fingerprint(r.Flags)
	return serverPage{
		Report: r, Published: len(r.Server.Listing) > 0, Probing: s.Settings.Probe,
		CanProbe: r.Live && s.Settings.Probe && !r.Flags.Trusted,
	}, err
}

// onServer runs an operation on the server of the page, if it is as the page showed it.
func (s *site) onServer(do func(*visit, servers.Ref) (audit.Outcome, error)) func(*visit) (audit.Outcome, error) {
	return func(v *visit) (outcome audit.Outcome, err error) {
		r, err := s.loadServer(v)
		if err != nil {
			return outcome, err
		}
		if err := v.unchanged("this server", fingerprint(r.Flags)); err != nil {
			return outcome, err
		}
		ref := r.Server.Ref
		if outcome, err = do(v, ref); err != nil {
			return outcome, err
		}
		if _, err := s.loadServer(v); protocol.CodeOf(err) == protocol.CodeNotFound {
			v.path = publishersPath + "/" + string(ref.Publisher) // its flag was all that was left of it
		}
		return outcome, nil
	}
}

func (s *site) hide(v *visit, ref servers.Ref) (audit.Outcome, error) {
	return s.Servers.SetHidden(v.ctx, v.actor(), ref, true, v.field("reason"))
}

func (s *site) unhide(v *visit, ref servers.Ref) (audit.Outcome, error) {
	return s.Servers.SetHidden(v.ctx, v.actor(), ref, false, "")
}

func (s *site) trust(v *visit, ref servers.Ref) (audit.Outcome, error) {
	return s.Servers.SetTrusted(v.ctx, v.actor(), ref, true)
}

func (s *site) untrust(v *visit, ref servers.Ref) (audit.Outcome, error) {
	return s.Servers.SetTrusted(v.ctx, v.actor(), ref, false)
}

func (s *site) probeAgain(v *visit, ref servers.Ref) (audit.Outcome, error) {
	return s.Servers.ProbeAgain(v.ctx, ref)
}
