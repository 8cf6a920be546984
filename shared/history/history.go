// Package history keeps what the list showed, and answers questions about it.
//
// Once a minute, Sample appends the list to a log (sample.go). A minute with no sample is unknown.
// The log is cut into blocks of four hours. Adding up a block's samples gives hours, days and games
// (block.go), which the job stores once the block is over (rollup.go) in items of four sorts:
//
//   - the totals of all games, an item for each month;
//   - a dedicated server's figures, an item for each month;
//   - a dedicated server's games, an item for each day;
//   - the directory of servers, in 16 items, with enough of their recent figures to rank them.
//
// A reader takes those items, and adds the blocks that are not stored yet with the same code (view.go).
// So it is never more than a minute behind, and reads a bounded number of items however old the master is.
// Each item remembers the last block that it holds, so adding a block twice changes nothing.
//
// What is stored says nothing of who may be shown. A reader asks servers.VisibilityOf, as the list does,
// and takes the figures of hidden servers out of the totals.
package history

import (
	"context"
	"log/slog"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// How long history is kept. The privacy page states these.
const (
	// Retention counts from the end of a month of figures, and from when a server was last seen.
	Retention = 365 * 24 * time.Hour
	// GameRetention counts from the end of the day on which a game ended.
	GameRetention = 30 * 24 * time.Hour
	// SampleRetention counts from the end of a sample's block. A master that is off then deletes it when it is back.
	SampleRetention = 2 * 24 * time.Hour
)

// Spans of time, in seconds.
const (
	aMinute int64 = 60
	anHour        = 60 * aMinute
	aDay          = 24 * anHour
	// aBlock divides a day. A longer one would save writes, and give readers more samples to read.
	aBlock = 4 * anHour
)

// startOf returns the start of the minute, hour, block or day that holds t.
func startOf(span, t int64) int64 { return t - t%span }

// History is one master's history. Its answers may share memory with each other: don't change them.
type History struct {
	store    store.Store
	now      func() time.Time
	log      *slog.Logger
	settings *config.Settings
	registry *registry.Registry
	servers  *servers.Servers

	sampler sampler
	cache   cache
}

// New returns the history in s. It reads nothing yet.
func New(s store.Store, now func() time.Time, log *slog.Logger, settings *config.Settings,
	r *registry.Registry, all *servers.Servers,
) *History {
	return &History{store: s, now: now, log: log, settings: settings, registry: r, servers: all}
}

// Enabled reports whether the master keeps history. If not, every question is answered with not_found.
func (h *History) Enabled() bool { return h.settings.History }

var errDisabled = protocol.Refuse(protocol.CodeNotFound, "this master keeps no history")

// Simulated reports whether some of the history is made up.
func (h *History) Simulated(ctx context.Context) (bool, error) {
	c, _, err := load[cursor](ctx, h, cursorKey)
	return c.SimulatedUntil != 0, err
}
