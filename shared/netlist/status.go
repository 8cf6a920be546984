package netlist

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Status is the netlist's builds, sources and rules.
type Status struct {
	State
	Sources []Source `json:"sources"`
	Rules   []Rule   `json:"rules"`

	stateItem, copiesItem, policyItem store.Item // as they were read, for a build's conditions
}

// Status reads the builds, the sources and the rules, without their chunks.
func (n *Netlist) Status(ctx context.Context) (Status, error) {
	items, err := n.store.Get(ctx, stateKey, copiesKey)
	if err != nil {
		return Status{}, err
	}
	state, stateErr := store.Read[State](ctx, items[0])
	known, copiesErr := store.Read[copies](ctx, items[1])
	policy, policyErr := n.loadPolicy(ctx)
	return Status{
		State: state.Value, Sources: n.sources(known.Value), Rules: policy.Value.Rules,
		stateItem: items[0], copiesItem: items[1], policyItem: policy.Item,
	}, errors.Join(stateErr, copiesErr, policyErr)
}

// whyNotReady says why the copies can't make a build yet, or is "". A build from too little
// would replace the complete list that game servers may hold from before a wipe or a move.
func (s Status) whyNotReady() string {
	var missing, tableMissing, addresses bool
	for _, source := range s.Sources {
		fetched := source.Fetched != 0
		missing = missing || !fetched
		tableMissing = tableMissing || !fetched && source.Form == Table
		addresses = addresses || fetched && source.Form != Systems
	}
	allowsSystem := slices.ContainsFunc(s.Rules, func(r Rule) bool { return r.Action == Allow && r.Target.System != 0 })
	switch {
	case missing && !addresses:
		return "nothing is built until a source of addresses has been fetched"
	case tableMissing && allowsSystem && !s.Current.Exists():
		return "nothing is built until the table of AS numbers has been fetched: " +
			"without it, the networks that you allow would be blocked"
	}
	return ""
}

// longFailure is how long a source may fail before an admin is told.
const longFailure = 3 * 24 * time.Hour

// Troubles returns what only an admin can put right.
func (s Status) Troubles(now time.Time) (troubles []string) {
	if trouble := s.Trouble(); trouble != "" {
		troubles = append(troubles, trouble)
	}
	for _, source := range s.Sources {
		switch {
		case source.Failure == "":
		case source.Fetched == 0:
			troubles = append(troubles, fmt.Sprintf("the source %s has never been fetched: %s", source.Name, source.Failure))
		case now.Sub(time.Unix(source.FailingSince, 0)) >= longFailure:
			troubles = append(troubles,
				fmt.Sprintf("the source %s has been failing for days: %s", source.Name, source.Failure))
		}
	}
	// Before the first fetch, having no copies is normal.
	if reason := s.whyNotReady(); reason != "" && len(troubles) > 0 {
		troubles = append(troubles, reason)
	}
	return troubles
}

// Current describes the published build, at the cost of one small read.
func (n *Netlist) Current(ctx context.Context) (Build, error) {
	state, err := store.Load[State](ctx, n.store, stateKey)
	return state.Value.Current, err
}

// Published returns the published build, whole, and its description. Before the first, neither exists.
func (n *Netlist) Published(ctx context.Context) (list protocol.Netlist, b Build, err error) {
	err = store.Retry(ctx, func() error {
		b, err = n.Current(ctx)
		if err != nil || !b.Exists() {
			return err
		}
		entries, err := n.load(ctx, store.Netlist, b.Content)
		list = protocol.Netlist{Built: b.Time, Serial: b.Serial, Ranges: make([]protocol.Range, len(entries))}
		for i, e := range entries {
			list.Ranges[i] = e.Range
		}
		return err
	})
	return list, b, err
}
