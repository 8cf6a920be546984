package applications

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// The bounds of a form.
const (
	MaxServersAsked = 64
	MaxNote         = 500 // characters
	maxDiscordName  = 64
)

// Form is what an applicant fills in.
type Form struct {
	Name    string
	Key     protocol.PublicKey
	Servers int
	Region  string
	Note    string
	Proof   Proof // none if it has no signature
	Contact registry.Contact
}

var errWeakKey = protocol.BadField("public_key", "is not a usable Ed25519 key: check that it was copied correctly, "+
	"or make a new key")

// application checks the form, and returns it as an application.
func (f Form) application() (a Application, err error) {
	a = Application{PublicKey: f.Key, Servers: f.Servers, Note: strings.TrimSpace(f.Note), Contact: f.Contact}
	a.Name, err = registry.CleanName(f.Name)
	if err != nil {
		return a, err
	}
	var validRegion bool
	a.Region, validRegion = protocol.ParseRegion(f.Region)
	badID := checkDiscordID(f.Contact.DiscordID)
	switch {
	case f.Key.Weak():
		return a, errWeakKey
	case f.Servers < 1 || f.Servers > MaxServersAsked:
		return a, protocol.BadField("servers", "must be from 1 to %d", MaxServersAsked)
	case !validRegion:
		return a, protocol.BadField("region", "must be up to 16 letters, digits and dashes")
	case !utf8.ValidString(a.Note) || utf8.RuneCountInString(a.Note) > MaxNote:
		return a, protocol.BadField("note", "must be text of %d characters at most", MaxNote)
	case f.Contact.DiscordID != "" && badID != nil:
		return a, badID
	case !utf8.ValidString(f.Contact.DiscordName) || utf8.RuneCountInString(f.Contact.DiscordName) > maxDiscordName:
		return a, protocol.BadField("discord_name", "must be text of %d characters at most", maxDiscordName)
	}
	return a, f.checkNoSeed()
}

// Apply checks a form, and stores it as a pending application.
func (s *Applications) Apply(ctx context.Context, actor audit.Actor, form Form) (Application, error) {
	a, err := form.application()
	if err != nil {
		return Application{}, err
	}
	a.Proven = form.Proof.Signature != ""
	if a.Proven {
		err = s.CheckProof(ctx, form.Contact.DiscordID, form.Key, form.Proof)
	} else if s.settings.RequireProof {
		err = protocol.BadField("proof", "of key is required: sign this master's challenge with halo --server --sign")
	}
	if err != nil {
		return Application{}, err
	}

	a.ID, a.Status = protocol.NewApplicationID(), protocol.Pending
	linked := linkedRecords{application: store.Absent[Application](store.Application.Key(string(a.ID)))}
	err = s.registry.Decide(ctx, actor, func(d *audit.Decision) (err error) {
		linked.owner, err = s.registry.UnusedKey(ctx, d, a.PublicKey, "")
		if err != nil {
			return err
		}
		linked.applicant, err = s.loadApplicant(ctx, a.Contact.DiscordID)
		if err != nil {
			return err
		}
		if err := s.checkApplicant(linked.applicant.Value, d.Now); err != nil {
			return err
		}
		if err := dailyLimit(linked.owner.Value.Applications, "key", s.settings.ApplicationsPerKey, d.Now); err != nil {
			return err
		}
		if err := s.countApplication(ctx, d, a); err != nil {
			return err
		}
		a.Created = d.Now.Unix()
		linked.application.Value = a
		linked.save(d)
		d.Record("apply", string(a.ID), fmt.Sprintf("key %s", a.PublicKey.ID()))
		return nil
	})
	if err != nil {
		return Application{}, err
	}
	return linked.application.Value, nil
}

// MayApply returns the refusal that any application of this user's would get
// now, so that they hear it before they fill in a form.
func (s *Applications) MayApply(ctx context.Context, discordID string) error {
	applicant, err := s.Applicant(ctx, discordID)
	if err != nil {
		return err
	}
	return s.checkApplicant(applicant, s.now())
}

func (s *Applications) checkApplicant(a Applicant, now time.Time) error {
	if a.Block != nil {
		return protocol.Refuse(protocol.CodeForbidden, "%s",
			audit.WithReason("this Discord user is blocked from applying", a.Block.Reason))
	}
	if latest := a.Applications.Latest(); latest.Status == protocol.Pending {
		return protocol.Refuse(protocol.CodeConflict,
			"application %s of this Discord user is pending: wait for its decision, or /withdraw it", latest.ID)
	}
	return dailyLimit(a.Applications, "Discord user", s.settings.ApplicationsPerDay, now)
}

func dailyLimit(summaries registry.ApplicationSummaries, whose string, limit int, now time.Time) error {
	if len(summaries) < limit {
		return nil
	}
	if wait := time.Unix(summaries[len(summaries)-limit].Created, 0).Add(24 * time.Hour).Sub(now); wait > 0 {
		return tooMany(fmt.Sprintf("one %s may apply %d times a day", whose, limit), wait)
	}
	return nil
}

func tooMany(rule string, wait time.Duration) error {
	minutes := int(wait.Minutes()) + 1
	return &protocol.Error{Code: protocol.CodeRateLimited, RetryAfter: int64(wait.Seconds()) + 1,
		Message: fmt.Sprintf("%s: try again in %d h %d min", rule, minutes/60, minutes%60)}
}

// hourlyCount counts the applications of the hour that began with the first of them.
type hourlyCount struct {
	All      int `json:"all"`
	Unproven int `json:"unproven"`
}

// countApplication counts a against the hourly limit, and has it posted for approvers while under it.
func (s *Applications) countApplication(ctx context.Context, d *audit.Decision, a Application) error {
	hour, err := store.Load[hourlyCount](ctx, s.store, store.ApplyState.Key("hour"))
	if err != nil {
		return err
	}
	if !hour.Exists() {
		hour.Expires = d.Now.Add(time.Hour).Unix()
	}
	limit := s.settings.ApplicationsPerHour
	if !a.Proven {
		hour.Value.Unproven++
		if hour.Value.Unproven > limit {
			return tooMany("too many applications without a proof of key have come this hour",
				time.Unix(hour.Expires, 0).Sub(d.Now))
		}
	}
	hour.Value.All++
	switch {
	case hour.Value.All <= limit:
		s.registry.Notify(d, outbox.Notice{Event: outbox.Applied, Application: a.ID})
	case hour.Value.All == limit+1:
		s.registry.Notify(d, outbox.Notice{Event: outbox.Flooded})
	}
	d.Write(hour.PutUntil(hour.Expires))
	return nil
}
