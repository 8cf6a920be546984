package applications

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/audit"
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

var errWeakKey = protocol.BadField("public_key", "has a small order, so it proves nothing: make a new key")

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
	return a, nil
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
