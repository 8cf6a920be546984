package registry

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
)

// Suspend stops a publisher from publishing until it is resumed.
func (r *Registry) Suspend(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	reason string,
) (audit.Outcome, error) {
	return r.restrict(ctx, actor, id, protocol.Suspended, "suspend", outbox.Suspended, reason)
}

// Revoke stops a publisher from publishing, for good.
func (r *Registry) Revoke(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	reason string,
) (audit.Outcome, error) {
	return r.restrict(ctx, actor, id, protocol.Revoked, "revoke", outbox.Revoked, reason)
}

func (r *Registry) restrict(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	status protocol.Status, action string, event outbox.Event, reason string,
) (audit.Outcome, error) {
	reason, err := audit.CleanReason(reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		ours := WordOf(e.p.Words, r.self)
		if ours.Status == status && (reason == "" || reason == ours.Reason) {
			e.outcome.Summary = fmt.Sprintf("%s is %s already", id, status)
			return nil
		}
		if ours.Status == protocol.Revoked && status != protocol.Revoked {
			return revokedForGood(id)
		}
		ours.Status, ours.Reason = status, reason
		e.p.Words = e.withOurWord(e.p.Words, ours)
		r.Notify(e.Decision, outbox.Notice{Event: event, Publisher: id, Reason: reason})
		e.recordChange(action, reason, fmt.Sprintf("%s %s", status, id))
		return nil
	})
}

func revokedForGood(id protocol.PublisherID) error {
	return protocol.Refuse(protocol.CodeConflict, "%s is revoked for good: its operator must apply again, with a new key", id)
}

// Resume lifts this master's suspension of a publisher. Another master's stays.
func (r *Registry) Resume(ctx context.Context, actor audit.Actor, id protocol.PublisherID) (audit.Outcome, error) {
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		ours := WordOf(e.p.Words, r.self)
		if ours.Status == protocol.Revoked {
			return revokedForGood(id)
		}
		e.outcome.Summary = fmt.Sprintf("%s is not suspended by this master", id)
		if ours.Status == protocol.Suspended {
			ours.Status, ours.Reason = protocol.Approved, ""
			e.p.Words = e.withOurWord(e.p.Words, ours)
			e.recordChange("resume", "", fmt.Sprintf("resumed %s", id))
		}
		if standing := r.Standing(*e.p); strictness(standing.Status) > strictness(protocol.Approved) {
			e.outcome.Warning = fmt.Sprintf("it stays %s, on the word of master %s, which no other can lift",
				standing.Status, standing.Source)
		} else if e.outcome.Changed {
			r.Notify(e.Decision, outbox.Notice{Event: outbox.Resumed, Publisher: id})
		}
		return nil
	})
}

// SetQuota sets this master's word on how many live servers a publisher may have.
func (r *Registry) SetQuota(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	quota int,
) (audit.Outcome, error) {
	if err := CheckQuota(quota); err != nil {
		return audit.Outcome{}, err
	}
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		e.outcome.Summary = fmt.Sprintf("the quota of %s is %d already", id, quota)
		if ours := WordOf(e.p.Words, r.self); ours.Quota != quota {
			ours.Quota = quota
			e.p.Words = e.withOurWord(e.p.Words, ours)
			e.recordChange("quota", fmt.Sprint(quota), fmt.Sprintf("the quota of %s is %d", id, quota))
		}
		e.outcome.Warning = r.QuotaWarning(quota)
		if held := r.Standing(*e.p).Quota; held < quota {
			e.outcome.Warning = fmt.Sprintf("a peer gives it %d, and the smallest quota holds", held)
		}
		return nil
	})
}

// QuotaWarning says when the rate limit would bite before a quota does.
func (r *Registry) QuotaWarning(quota int) string {
	const busyPublishesPerMinute = 4
	if carried := r.settings.PublishRate / busyPublishesPerMinute; quota > carried {
		return fmt.Sprintf("one address or key can carry only about %d busy servers: raise MASTER_PUBLISH_RATE, now %d",
			carried, r.settings.PublishRate)
	}
	return ""
}

// Rename changes the name of a publisher that this master approved.
func (r *Registry) Rename(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	name string,
) (audit.Outcome, error) {
	name, err := CleanName(name)
	if err != nil {
		return audit.Outcome{}, err
	}
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		if e.p.Origin != r.self {
			return protocol.Refuse(protocol.CodeConflict, "%s came from master %s, and only that master renames it", id,
				e.p.Origin)
		}
		if e.p.Name == name {
			e.outcome.Summary = fmt.Sprintf("%s has that name already", id)
			return nil
		}
		e.recordChange("rename", fmt.Sprintf("%q to %q", e.p.Name, name), fmt.Sprintf("renamed %s to %s", id, name))
		e.p.Name = name
		e.p.Words = e.withOurWord(e.p.Words, WordOf(e.p.Words, r.self)) // so that peers fetch it again
		return nil
	})
}

// SetHidden hides one of a publisher's servers from the list, or shows it again.
func (r *Registry) SetHidden(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	server protocol.ServerID, hidden bool, reason string,
) (audit.Outcome, error) {
	reason, err := audit.CleanReason(reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		flags := e.p.Flags[server]
		if !hidden {
			if e.setFlags(server, Flags{Trusted: flags.Trusted}, "unhide", "no longer hidden") {
				r.Notify(e.Decision, outbox.Notice{Event: outbox.Unhidden, Publisher: id, Server: server})
			}
			return nil
		}
		if !flags.Hidden {
			flags.Hidden, flags.HiddenSince = true, e.Now.Unix()
		}
		if reason != "" {
			flags.Reason = reason
		}
		if e.setFlags(server, flags, "hide", "hidden") {
			r.Notify(e.Decision, outbox.Notice{Event: outbox.Hidden, Publisher: id, Server: server, Reason: reason})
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
	if e.p.Flags == nil {
		e.p.Flags = map[protocol.ServerID]Flags{}
	}
	e.p.Flags[server] = flags
	if !flags.Any() {
		delete(e.p.Flags, server)
	}
	detail := "server " + string(server)
	if action == "hide" {
		detail = audit.WithReason(detail, flags.Reason)
	}
	e.recordChange(action, detail, fmt.Sprintf("server %s is %s", server, state))
	return true
}
