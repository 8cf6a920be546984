// Package outbox is the queue of notices for people. A notice is committed
// with the decision that it tells of, and delivered later. It names records and
// never people, so a deleted contact leaves nothing behind here.
package outbox

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Event is what a notice tells of.
type Event string

// The events.
const (
	Applied    Event = "applied"   // post the application for approvers
	Flooded    Event = "flooded"   // tell approvers that applications are no longer posted
	Closed     Event = "closed"    // show the outcome on the application's post
	Decided    Event = "decided"   // tell the applicant
	Suspended  Event = "suspended" // this and the rest: tell the publisher
	Resumed    Event = "resumed"
	Revoked    Event = "revoked"
	KeyRevoked Event = "key_revoked"
	Hidden     Event = "hidden"
	Unhidden   Event = "unhidden"

	// These are sent only to an owner who has turned alerts on. Their
	// Reason is the server's explanation.
	Unreachable Event = "unreachable"
	Reachable   Event = "reachable"
	Vanished    Event = "vanished" // it stopped publishing, and did not close
	Returned    Event = "returned"
)

// Notice is one message that waits for delivery.
type Notice struct {
	Event       Event                  `json:"event"`
	Created     int64                  `json:"created"`
	Application protocol.ApplicationID `json:"application,omitempty"`
	Publisher   protocol.PublisherID   `json:"publisher,omitempty"`
	Server      protocol.ServerID      `json:"server,omitempty"`
	Key         protocol.KeyID         `json:"key,omitempty"`
	Reason      string                 `json:"reason,omitempty"`
	Until       int64                  `json:"until,omitempty"` // the end of a timed suspension or hide
	Failure     Failure                `json:"stall,omitzero"`
}

// Failure says why a notice's last try failed. It is zero until one has.
type Failure struct {
	Tries   int    `json:"tries"`
	Due     int64  `json:"due"`               // when to try again
	Refused bool   `json:"refused,omitempty"` // waiting won't cure it: the operator must
	Trouble string `json:"trouble"`           // for admins
}

// Retention is how long a notice waits before it is given up.
const Retention = 14 * 24 * time.Hour

// Queue returns the write that adds n to the queue.
func Queue(now time.Time, n Notice) store.Write {
	record := store.Absent[Notice](store.Outbox.Key(store.SortByTime(now)))
	n.Created = now.Unix()
	record.Value = n
	return record.PutUntil(now.Add(Retention).Unix())
}

// Waiting returns up to limit notices, oldest first.
func Waiting(ctx context.Context, s store.Store, limit int) ([]store.Record[Notice], error) {
	return store.LoadAll[Notice](ctx, s, store.Query{Kind: store.Outbox, Limit: limit})
}
