package registry

import (
	"context"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Suspend stops a publisher from publishing, for the given length, or with 0, until it is resumed.
// Suspending again sets the length anew.
func (r *Registry) Suspend(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	reason string, length time.Duration,
) (audit.Outcome, error) {
	return r.restrict(ctx, actor, id, restriction{protocol.Suspended, "suspend", outbox.Suspended, reason, length})
}

// Revoke stops a publisher from publishing, for good.
func (r *Registry) Revoke(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	reason string,
) (audit.Outcome, error) {
	outcome, err := r.restrict(ctx, actor, id, restriction{protocol.Revoked, "revoke", outbox.Revoked, reason, 0})
	if store.IsDamage(err) {
		return r.revokeDamaged(ctx, actor, id, reason)
	}
	return outcome, err
}

// restriction is a suspension or a revocation.
type restriction struct {
	status protocol.Status
	action string
	event  outbox.Event
	reason string
	length time.Duration
}

func (r *Registry) restrict(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	to restriction,
) (audit.Outcome, error) {
	reason, err := audit.CleanReason(to.reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	return r.editPublisher(ctx, actor, id, func(e *edit) (err error) {
		ours := r.OurWord(*e.p)
		if ours.Status == protocol.Revoked && to.status != protocol.Revoked {
			return revokedForGood(id)
		}
		next := ours
		if ours.Status != to.status || reason != "" {
			next.Status, next.Reason = to.status, reason
		}
		next.Until, err = r.startTimer(ctx, e, to.length)
		if err != nil {
			return err
		}
		if next == ours {
			e.outcome.Summary = withEnd(fmt.Sprintf("%s is %s already", id, to.status), ours.Until)
			return nil
		}
		e.p.Words = e.withOurWord(e.p.Words, next)
		r.Notify(e.Decision, outbox.Notice{Event: to.event, Publisher: id, Reason: next.Reason, Until: next.Until})
		detail := next.Reason
		if next.Until != 0 {
			detail = audit.WithReason("until "+protocol.FormatTime(next.Until), next.Reason)
		}
		e.recordChange(to.action, detail, withEnd(fmt.Sprintf("%s %s", to.status, id), next.Until))
		return nil
	})
}

func revokedForGood(id protocol.PublisherID) error {
	return protocol.Refuse(protocol.CodeConflict, "%s is revoked for good: its operator must apply again, with a new key", id)
}

// Resume lifts this master's suspension of a publisher. Another master's stays.
func (r *Registry) Resume(ctx context.Context, actor audit.Actor, id protocol.PublisherID) (audit.Outcome, error) {
	return r.editPublisher(ctx, actor, id, r.resume)
}

func (r *Registry) resume(e *edit) error {
	id, ours := e.p.ID, WordOf(e.p.Words, r.self)
	if ours.Status == protocol.Revoked {
		return revokedForGood(id)
	}
	e.outcome.Summary = fmt.Sprintf("%s is not suspended by this master", id)
	if ours.Status == protocol.Suspended {
		ours.Status, ours.Reason, ours.Until = protocol.Approved, "", 0
		e.p.Words = e.withOurWord(e.p.Words, ours)
		e.recordChange("resume", "", fmt.Sprintf("resumed %s", id))
	}
	standing, notice := r.Standing(*e.p), outbox.Notice{Event: outbox.Resumed, Publisher: id}
	if strictness(standing.Status) > strictness(protocol.Approved) {
		e.outcome.Warning = fmt.Sprintf("it stays %s, because master %s decided that, and no other master can lift it",
			standing.Status, standing.Source)
		// The owner may have been told that the suspension ends now.
		notice.Event = outbox.Suspended
		notice.Reason = fmt.Sprintf("this master's suspension is over, but that of master %s is not", standing.Source)
	}
	if e.outcome.Changed && standing.Status != protocol.Revoked {
		r.Notify(e.Decision, notice)
	}
	return nil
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
			e.outcome.Warning = fmt.Sprintf("a peer gives it %d, and the smallest quota applies", held)
		}
		return nil
	})
}

// QuotaWarning says when the rate limit would bite before a quota does.
func (r *Registry) QuotaWarning(quota int) string {
	const busyPublishesPerMinute = 4
	if carried := r.settings.PublishRate / busyPublishesPerMinute; quota > carried {
		return fmt.Sprintf("the rate limit allows one address or key only about %d busy servers: "+
			"raise MASTER_PUBLISH_RATE, now %d",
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
