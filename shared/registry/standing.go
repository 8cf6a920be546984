package registry

import (
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
)

// strictness orders statuses, with none the lowest.
func strictness(s protocol.Status) int {
	return slices.Index([]protocol.Status{protocol.Active, protocol.Approved, protocol.Suspended, protocol.Revoked}, s)
}

// current returns a word as it stands now: a suspension of ours is over as soon as its time is up.
func (r *Registry) current(w Word) Word {
	if w.Until != 0 && w.Source == r.self && w.Status == protocol.Suspended && hasEnded(w.Until, r.now()) {
		w.Status, w.Reason, w.Until = protocol.Approved, "", 0
	}
	return w
}

// OurWord returns this master's own word on p, as it stands now.
func (r *Registry) OurWord(p Publisher) Word { return r.current(WordOf(p.Words, r.self)) }

// combine returns the strictest trusted word, with the smallest trusted quota.
func (r *Registry) combine(words []Word) Word {
	var strictest Word
	quota := 0
	for _, w := range words {
		if !r.Trusts(w.Source) {
			continue
		}
		w = r.current(w)
		// Among equals ours is shown, since only ours has a reason.
		if by := strictness(w.Status) - strictness(strictest.Status); by > 0 || by == 0 && w.Source == r.self {
			strictest = w
		}
		if w.Quota > 0 && (quota == 0 || w.Quota < quota) {
			quota = w.Quota
		}
	}
	strictest.Quota = quota
	return strictest
}

// Standing returns the word that holds for p now. Its status is empty if no
// trusted master has given one.
func (r *Registry) Standing(p Publisher) Word {
	standing := r.combine(p.Words)
	if standing.Quota == 0 {
		standing.Quota = r.settings.DefaultQuota
	}
	return standing
}

// KeyStanding returns the word that holds for one of p's keys now. Its status
// is empty if no trusted master has given one.
func (r *Registry) KeyStanding(p Publisher, key protocol.PublicKey) Word {
	if k := p.Key(key); k != nil {
		return r.combine(k.Words)
	}
	return Word{}
}

// ActiveKeys returns the ids of p's active keys.
func (r *Registry) ActiveKeys(p Publisher) (ids []protocol.KeyID) {
	for _, k := range p.Keys {
		if r.combine(k.Words).Status == protocol.Active {
			ids = append(ids, k.PublicKey.ID())
		}
	}
	return ids
}

// Vouches reports whether trusted masters say that key is p's, whatever its status.
func (r *Registry) Vouches(p Publisher, key protocol.PublicKey) bool {
	status := r.KeyStanding(p, key).Status
	return status == protocol.Revoked || status != "" && r.Standing(p).Status != ""
}

// MayPublish returns nil if p may publish with key now, and otherwise the refusal.
func (r *Registry) MayPublish(p Publisher, key protocol.PublicKey) error {
	standing, keyStanding := r.Standing(p), r.KeyStanding(p, key)
	switch {
	case keyStanding.Status == protocol.Revoked:
		return refusal(protocol.CodeKeyRevoked, "this key is revoked", keyStanding.Reason)
	case keyStanding.Status == "" || standing.Status == "":
		return unknownKey(key.ID())
	case standing.Status == protocol.Suspended:
		return refusal(protocol.CodePublisherSuspended, withEnd("the publisher is suspended", standing.Until), standing.Reason)
	case standing.Status == protocol.Revoked:
		return refusal(protocol.CodePublisherRevoked, "the publisher is revoked", standing.Reason)
	}
	return nil
}

func unknownKey(id protocol.KeyID) error {
	return protocol.Refuse(protocol.CodeUnknownKey,
		"this master does not know key %s: its /apply page says how to apply", id)
}

// refusal says what happened and why, or only why if the game can't show both.
func refusal(code protocol.Code, what, reason string) error {
	message := audit.WithReason(what, reason)
	if len(message) > protocol.MaxMessage {
		message = reason
	}
	return &protocol.Error{Code: code, Message: message}
}
