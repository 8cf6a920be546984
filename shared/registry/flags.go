package registry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
)

// Flags are what admins have said of one server. Times are Unix seconds.
type Flags struct {
	Hidden      bool   `json:"hidden,omitempty"`
	HiddenSince int64  `json:"hidden_since,omitempty"`
	HiddenUntil int64  `json:"hidden_until,omitempty"` // 0 if only an admin ends the hide
	Reason      string `json:"reason,omitempty"`
	// What the server showed when it was hidden. The hide covers the publisher's other servers that show either.
	Name    string         `json:"name,omitempty"`
	HostKey protocol.KeyID `json:"host_key_id,omitempty"`

	// Inherits is a hidden server whose hide has followed its game to this one. See InheritHide.
	Inherits protocol.ServerID `json:"inherits,omitempty"`

	Trusted  bool `json:"trusted,omitempty"`
	Unranked bool `json:"unranked,omitempty"` // listed, but left out of the rankings
}

// Any reports whether the server is flagged at all.
func (f Flags) Any() bool { return f.Decided() || f.Inherits != "" }

// Decided reports whether an admin has flagged this very server. Its record is then kept.
func (f Flags) Decided() bool { return f.Hidden || f.Trusted || f.Unranked }

// At returns the flags as they stand at the given time: without the hide, if its time is up.
func (f Flags) At(now time.Time) Flags {
	if hasEnded(f.HiddenUntil, now) {
		return f.withoutHide()
	}
	return f
}

func (f Flags) withoutHide() Flags {
	return Flags{Inherits: f.Inherits, Trusted: f.Trusted, Unranked: f.Unranked}
}

// Hiding is an admin's order to hide a server.
type Hiding struct {
	Reason string
	Length time.Duration // 0 for no end
	// What the server shows now, if it has a record.
	Name    string
	HostKey protocol.KeyID
}

// Hide keeps one of a publisher's servers off the list. Hiding it again sets the length anew.
func (r *Registry) Hide(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	server protocol.ServerID, h Hiding,
) (audit.Outcome, error) {
	reason, err := audit.CleanReason(h.Reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	return r.editPublisher(ctx, actor, id, func(e *edit) (err error) {
		flags := e.p.Flags[server].At(e.Now)
		if !flags.Hidden {
			e.p.forgetInherited(server) // of a hide that has just run out, and whose end is not recorded yet
			flags.Hidden, flags.HiddenSince, flags.Name, flags.HostKey = true, e.Now.Unix(), h.Name, h.HostKey
		}
		flags.Reason = cmp.Or(reason, flags.Reason)
		flags.HiddenUntil, err = r.startTimer(ctx, e, h.Length)
		if err != nil {
			return err
		}
		if e.setFlags(server, flags, "hide", withEnd("hidden", flags.HiddenUntil)) {
			r.Notify(e.Decision, outbox.Notice{
				Event: outbox.Hidden, Publisher: id, Server: server, Reason: reason, Until: flags.HiddenUntil,
			})
		}
		return nil
	})
}

// Unhide lifts the hide of one of a publisher's servers.
func (r *Registry) Unhide(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	server protocol.ServerID,
) (audit.Outcome, error) {
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		r.unhide(e, server)
		return nil
	})
}

func (r *Registry) unhide(e *edit, server protocol.ServerID) {
	if e.setFlags(server, e.p.Flags[server].withoutHide(), "unhide", "no longer hidden") {
		r.Notify(e.Decision, outbox.Notice{Event: outbox.Unhidden, Publisher: e.p.ID, Server: server})
		e.p.forgetInherited(server)
	}
}

// forgetInherited frees the servers that one server's hide had followed.
func (p *Publisher) forgetInherited(hidden protocol.ServerID) {
	for id, flags := range p.Flags {
		if flags.Inherits == hidden {
			flags.Inherits = ""
			p.putFlags(id, flags)
		}
	}
}

// maxFlagsToInherit keeps an operator who tries instance after instance from filling the item that every heartbeat reads.
const maxFlagsToInherit = 64

// InheritHide notes that the hide of one server covers another. That server's record says so too, but a publish
// can't write to the registry, and a record is in no backup and means nothing to the history.
func (r *Registry) InheritHide(ctx context.Context, id protocol.PublisherID, server, hidden protocol.ServerID) error {
	changed := false
	err := r.Decide(ctx, audit.Actor{Via: audit.Job, Name: "upkeep"}, func(d *audit.Decision) error {
		record, err := r.loadPublisher(ctx, id)
		p := &record.Value
		flags := p.Flags[server]
		changed = err == nil && flags.Inherits == "" && p.Flags[hidden].At(d.Now).Hidden && len(p.Flags) < maxFlagsToInherit
		if !changed {
			return err
		}
		flags.Inherits = hidden
		p.putFlags(server, flags)
		d.Write(record.Put()) // Updated stays, or an import would take this copy for newer than an admin's later decision
		d.Record("hide same game", string(id), fmt.Sprintf("server %s, as the same game as server %s", server, hidden))
		return nil
	})
	if changed && err == nil {
		r.Announce(ctx)
	}
	return err
}

// SetUnranked leaves one of a publisher's servers out of the rankings, or puts it back.
func (r *Registry) SetUnranked(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	server protocol.ServerID, unranked bool,
) (audit.Outcome, error) {
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		flags := e.p.Flags[server]
		flags.Unranked = unranked
		if unranked {
			e.setFlags(server, flags, "unrank", "left out of the rankings")
		} else {
			e.setFlags(server, flags, "rank", "in the rankings")
		}
		return nil
	})
}

// SetTrusted lists one of a publisher's servers without a probe, or stops doing so.
func (r *Registry) SetTrusted(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	server protocol.ServerID, trusted bool,
) (audit.Outcome, error) {
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		flags := e.p.Flags[server]
		flags.Trusted = trusted
		if trusted {
			e.setFlags(server, flags, "trust", "trusted, so it is listed without a probe")
		} else {
			e.setFlags(server, flags, "untrust", "no longer trusted")
		}
		return nil
	})
}

// setFlags sets a server's flags, and reports whether that changed them.
func (e *edit) setFlags(server protocol.ServerID, flags Flags, action, state string) bool {
	if e.p.Flags[server] == flags {
		e.outcome.Summary = fmt.Sprintf("nothing changed: server %s is %s", server, state)
		return false
	}
	e.p.putFlags(server, flags)
	detail := "server " + string(server)
	if action == "hide" {
		detail = audit.WithReason(withEnd(detail, flags.HiddenUntil), flags.Reason)
	}
	e.recordChange(action, detail, fmt.Sprintf("server %s is %s", server, state))
	return true
}

func (p *Publisher) putFlags(server protocol.ServerID, flags Flags) {
	if p.Flags == nil {
		p.Flags = map[protocol.ServerID]Flags{}
	}
	p.Flags[server] = flags
	if !flags.Any() {
		delete(p.Flags, server)
	}
}
