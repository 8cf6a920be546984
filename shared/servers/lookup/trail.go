package lookup

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// serverInDetail is how an entry about one of a publisher's servers begins its detail.
var serverInDetail = regexp.MustCompile(`^server ([0-9a-f]{16})\b`)

// keysOf returns where the names of an entry's subject and of its server are stored, if it has them.
func keysOf(e audit.Entry) (subject, server []store.Key) {
	if protocol.ApplicationID(e.Subject).Valid() {
		return []store.Key{store.Application.Key(e.Subject)}, nil
	}
	publisher := protocol.PublisherID(e.Subject)
	if !publisher.Valid() {
		return nil, nil
	}
	if match := serverInDetail.FindStringSubmatch(e.Detail); match != nil {
		server = servers.Ref{Publisher: publisher, ID: protocol.ServerID(match[1])}.NameKeys()
	}
	return []store.Key{registry.PublisherKey(publisher)}, server
}

// NameEntries sets the entries' names, in one read. It implements audit.Namer. The trail itself holds
// no such name, so one is gone from it as soon as the master has deleted that name elsewhere.
func (n *Names) NameEntries(ctx context.Context, entries []audit.Entry) error {
	names := map[store.Key][]string{}
	for _, e := range entries {
		for _, key := range slices.Concat(keysOf(e)) {
			names[key] = nil
		}
	}
	if len(names) == 0 {
		return nil
	}
	items, err := n.store.Get(ctx, slices.Collect(maps.Keys(names))...)
	for _, it := range items {
		names[it.Key] = n.namesIn(it)
	}
	namesAt := func(keys []store.Key) (found []string) {
		for _, key := range keys {
			found = append(found, names[key]...)
		}
		return found
	}
	for i := range entries {
		e := &entries[i]
		subject, server := keysOf(*e)
		recent := namesAt(server)
		e.SubjectName, e.ServerName, e.RecentNames = cmp.Or(namesAt(subject)...), cmp.Or(recent...), strings.Join(recent, "\n")
	}
	return err
}

// namesIn returns the names in an item, newest first. One that is absent or damaged gives no name, or "".
func (n *Names) namesIn(it store.Item) []string {
	switch it.Kind {
	case store.Application:
		a, _ := store.Decode[applications.Application](it)
		return []string{a.Value.Name}
	case store.Publisher:
		p, _ := store.Decode[registry.Publisher](it)
		return []string{p.Value.Name}
	}
	return n.servers.NamesIn(it)
}

// ParsePeriod reads the bounds of a search of the trail, either of which may be empty.
// The period includes the whole day, minute or second that until names.
func ParsePeriod(since, until string, now time.Time) (audit.Period, error) {
	start, _, sinceErr := parseTime("since", since, now)
	end, precision, untilErr := parseTime("until", until, now)
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return audit.Period{}, err
	}
	period := audit.Period{Start: start, End: end.Add(precision)}
	if !period.End.IsZero() && !period.Start.Before(period.End) {
		return audit.Period{}, protocol.BadField("since", "must be earlier than until")
	}
	return period, nil
}

var timeLayouts = map[string]time.Duration{
	time.DateOnly: 24 * time.Hour, "2006-01-02 15:04": time.Minute, protocol.TimeLayout: time.Minute,
	time.DateTime: time.Second, "2006-01-02 15:04:05Z07:00": time.Second, time.RFC3339: time.Second,
}

func parseTime(field, text string, now time.Time) (at time.Time, precision time.Duration, err error) {
	text = strings.ToUpper(audit.PlainText(text))
	if text == "" {
		return at, 0, nil
	}
	for layout, precision := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, precision, nil
		}
	}
	length, err := registry.ParseLength(text)
	if err != nil {
		return at, 0, protocol.BadField(field,
			"must be a time in UTC, such as 2026-10-19 or 2026-10-19 18:53, or how long ago, such as 12h or 7d")
	}
	return now.Add(-length), 0, nil
}
