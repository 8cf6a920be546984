package applications

import (
	"context"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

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
