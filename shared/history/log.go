package history

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

// setting is what the shares count of a game.
type setting struct {
	_              struct{} `cbor:",toarray"`
	Map, Region    string
	Engine         uint8
	NetworkVersion uint16
}

// names returns the name of the setting's share, by aspect.
func (s setting) names() [4]string {
	return [...]string{
		byMap: strings.ToLower(s.Map), byGameType: protocol.EngineOf(s.Engine).Name, byRegion: s.Region,
		byNetworkVersion: strconv.Itoa(int(s.NetworkVersion)),
	}
}

// description is all that history keeps of a dedicated server but its numbers.
// It has no address, host key, invite or listing.
type description struct {
	_         struct{} `cbor:",toarray"`
	Publisher protocol.PublisherID
	ID        protocol.ServerID
	Key       protocol.PublicKey // the publisher's, since revoking it hides the server
	Setting   setting
	Kind      uint8

	Name, Gametype, Variant, Build string
}

func (d *description) ref() servers.Ref { return servers.Ref{Publisher: d.Publisher, ID: d.ID} }

func (d *description) subject() servers.Subject {
	return servers.Subject{ID: d.ID, Key: d.Key, Texts: servers.Texts{
		Name: d.Name, Map: d.Setting.Map, Gametype: d.Gametype, Variant: d.Variant, Build: d.Build, Region: d.Setting.Region,
	}}
}

// A dedicated server's state in a sample.
const (
	absent byte = iota
	waiting
	inProgress
)

// sample is one item of a block's log. A dedicated server has a slot in the block, and is
// described only when it is new or has changed. So a sample needs those before it in its block.
type sample struct {
	Time      int64         `cbor:"1,keyasint"`
	Follows   int64         `cbor:"2,keyasint,omitempty"` // the Time of the item before it in the block
	Described []description `cbor:"3,keyasint,omitempty"`
	States    []byte        `cbor:"4,keyasint,omitempty"` // by slot
	Players   []byte        `cbor:"5,keyasint,omitempty"` // by slot
	Unnamed   []unnamed     `cbor:"6,keyasint,omitempty"`
	// Counts is false in an item that only describes servers, and while the list fills again after an outage.
	Counts  bool  `cbor:"7,keyasint,omitempty"`
	Listed  int   `cbor:"8,keyasint,omitempty"` // how many servers the last sample that counts had
	Resumed int64 `cbor:"9,keyasint,omitempty"` // while the list fills again: when the outage ended
}

// unnamed counts the games of one setting that leave no history of their own:
// players' own games, and the servers of publishers that have turned history off.
type unnamed struct {
	_              struct{} `cbor:",toarray"`
	Setting        setting
	Games, Players uint32
}

func blockPrefix(t int64) string { return fmt.Sprintf("%011d/", startOf(aBlock, t)) }

// replay is the state of a block's log after some of its samples.
type replay struct {
	slots  []description
	slotOf map[servers.Ref]int
	last   sample
}

func (r *replay) describe(d description) (slot int) {
	slot, known := r.slotOf[d.ref()]
	if !known {
		if r.slotOf == nil {
			r.slotOf = map[servers.Ref]int{}
		}
		slot = len(r.slots)
		r.slots = append(r.slots, d)
		r.slotOf[d.ref()] = slot
	}
	r.slots[slot] = d
	return slot
}

// apply takes the log's next item, and reports whether it fits. One does not if an import has mixed two logs.
func (r *replay) apply(s sample) bool {
	if startOf(aBlock, s.Time) != startOf(aBlock, r.last.Time) {
		*r = replay{}
	}
	if s.Follows != r.last.Time {
		return false
	}
	for _, d := range s.Described {
		r.describe(d)
	}
	r.last = s
	return len(s.States) <= len(r.slots) && len(s.States) == len(s.Players)
}
