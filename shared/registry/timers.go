package registry

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const day = 24 * time.Hour

// MaxLength is the longest that a timed suspension or hide may last.
const MaxLength = 365 * day

var (
	lengthPattern = regexp.MustCompile(`^(\d{1,7}) ?(s|m|h|d|w|(?:second|minute|hour|day|week)s?)$`)
	lengthUnits   = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day, 'w': 7 * day}
	errBadLength  = protocol.BadField("the length",
		"must be a number of minutes, hours, days or weeks, up to a year: 30m, 12h, 7d or 2w")
)

// ParseLength reads how long a suspension or a hide is to last, such as "7d". No text is 0, which means no end.
func ParseLength(text string) (time.Duration, error) {
	text = strings.ToLower(audit.PlainText(text))
	if text == "" {
		return 0, nil
	}
	match := lengthPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, errBadLength
	}
	count, _ := strconv.Atoi(match[1]) // seven digits at most
	unit := lengthUnits[match[2][0]]
	if count == 0 || count > int(MaxLength/unit) {
		return 0, errBadLength
	}
	return time.Duration(count) * unit, nil
}

// hasEnded reports whether a timer has run out. 0 is no timer.
func hasEnded(until int64, now time.Time) bool { return until != 0 && now.Unix() >= until }

// withEnd adds the end of a timer to what was decided, if there is a timer.
func withEnd(what string, until int64) string {
	if until == 0 {
		return what
	}
	return what + " until " + protocol.FormatTime(until)
}

// startTimer returns the time at which something of the given length ends, or 0 for no length.
// It adds an entry to the index that EndTimers reads, so that the job needn't read every publisher.
func (r *Registry) startTimer(ctx context.Context, e *edit, length time.Duration) (until int64, err error) {
	if length == 0 {
		return 0, nil
	}
	if length < time.Second || length > MaxLength {
		return 0, errBadLength
	}
	until = e.Now.Add(length).Unix()
	entry, err := r.store.Get(ctx, store.Timer.Key(fmt.Sprintf("%012d/%s", until, e.p.ID)))
	if err != nil {
		return 0, err
	}
	e.Write(entry[0].Replace(nil, 0))
	return until, nil
}

var timerActor = audit.Actor{Via: audit.Job, Name: "timer"}

// EndTimers records the end of each suspension and hide whose time is up. Here they end on time without it. It adds
// the audit entry and the notice, and for a suspension, the newer word that peers need, since they know of no timer.
func (r *Registry) EndTimers(ctx context.Context) error {
	notYet := fmt.Sprintf("%012d", r.now().Unix()+1)
	due, err := r.store.Range(ctx, store.Query{Kind: store.Timer, Reverse: true, After: notYet})
	errs := []error{err}
	for _, entry := range due {
		_, id, _ := strings.Cut(entry.Sort, "/")
		err := r.endTimersOf(ctx, protocol.PublisherID(id))
		if err == nil || protocol.CodeOf(err) == protocol.CodeNotFound {
			// After a crash before this, the next run finds nothing to end, and deletes the entry.
			err = store.Apply(ctx, r.store, entry.Delete())
		}
		if !errors.Is(err, store.ErrConflict) {
			errs = append(errs, store.SkipDamage(ctx, err))
		}
	}
	return errors.Join(errs...)
}

// endTimersOf makes one decision for each of a publisher's timers that has run out.
func (r *Registry) endTimersOf(ctx context.Context, id protocol.PublisherID) error {
	for {
		outcome, err := r.editPublisher(ctx, timerActor, id, func(e *edit) error {
			if ours := WordOf(e.p.Words, r.self); ours.Status == protocol.Suspended && hasEnded(ours.Until, e.Now) {
				return r.resume(e)
			}
			for server, flags := range e.p.Flags {
				if hasEnded(flags.HiddenUntil, e.Now) {
					r.unhide(e, server)
					break
				}
			}
			return nil
		})
		if err != nil || !outcome.Changed {
			return err
		}
	}
}
