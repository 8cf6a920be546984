package discord_test

import (
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
)

func (g *guild) forget(id protocol.PublisherID) audit.Outcome {
	g.T.Helper()
	outcome, err := g.Applications.ForgetContact(g.T.Context(), mastertest.Admin, id)
	g.Check(err)
	return outcome
}

func (g *guild) wantNotStored(details ...string) {
	g.T.Helper()
	for _, detail := range details {
		if g.Holds(detail) {
			g.T.Errorf("%q is still stored", detail)
		}
	}
}

func TestAForgottenContactIsInNoItemOrPostAndItsPublisherGoesOn(t *testing.T) {
	g := newGuild(t)
	g.operator.Name = "olga.k"
	g.approved(g.admin, "name", "Other Club")
	key, id := g.approved(g.operator, "note", "I am Olga K.")
	g.operator.Run("alerts", discordtest.Text("turn", "on"))
	unsubmitted := g.open(g.operator, g.operator.Run("key add"))
	details := []string{g.operator.ID, "olga.k", "Olga K."}
	g.wantText(g.lastPost(), details...)

	outcome, entry := g.forget(id), g.lastEntry()
	if !outcome.Changed || outcome.Warning != "" || entry.Action != "forget contact" || entry.Subject != string(id) {
		t.Errorf("the outcome is %+v, and the audit entry %+v", outcome, entry)
	}
	g.wantNotStored(details...)
	g.deliver()
	g.wantText(g.lastPost(), "**Approved**", "Gulch Club")
	g.wantNoText(g.lastPost(), details...)

	_, err := g.publish(key, "main")
	g.Check(err)
	g.wantText(g.operator.Run("status").Message, "no application or publisher")
	g.refused("does not own", func() discordtest.Answer {
		return g.operator.Submit(unsubmitted.Answer, unsubmitted.newKey(protocol.GenerateKey()))
	})
	g.wantText(g.admin.Run("status").Message, "Other Club")
	g.wantUnchanged(func() { g.forget(id) })
	_, err = g.Applications.ForgetContact(t.Context(), mastertest.Admin, protocol.NewPublisherID())
	g.Want(protocol.CodeNotFound, err)
}

func TestForgettingNamesWhatElseKeepsTheUser(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	g.deny(post, "no")
	denied := g.applications()[0].ID
	_, first := g.approved(g.operator)
	_, second := g.approved(g.operator, "name", "Second Club")
	g.admin.Run("mod block", discordtest.Person("user", g.operator.ID))
	warning := g.forget(first).Warning
	for _, want := range []string{"publisher " + string(second), "denied application " + string(denied), "a block"} {
		if !strings.Contains(warning, want) {
			t.Errorf("%q is not in the warning %q", want, warning)
		}
	}
	g.wantText(g.operator.Run("status").Message, "Second Club", "blocked")

	g.forget(second)
	g.Clock.Advance(applications.ClosedRetention)
	g.Check(g.Applications.Purge(t.Context()))
	g.refused("blocked", func() discordtest.Answer { return runApply(g.operator, 1) })
}

func TestForgettingErasesEveryContactThatAnImportBrought(t *testing.T) {
	g := newGuild(t)
	p := g.Approved(0)
	owner := registry.Contact{DiscordID: "111111111111111111", Email: "owner@example.org"}
	_, err := g.Applications.ImportContact(t.Context(), p.ID, owner)
	g.Check(err)
	applicant := registry.Contact{
		DiscordID: "222222222222222222", Email: "applicant@example.org", TokenHash: "hash-of-a-token",
	}
	_, err = g.Applications.Import(t.Context(), applications.Application{
		ApplicationSummary: registry.ApplicationSummary{ID: protocol.NewApplicationID(), Status: protocol.Approved},
		PublicKey:          p.Key.Public(), Publisher: p.ID, Contact: applicant,
	})
	g.Check(err)
	details := []string{owner.DiscordID, owner.Email, applicant.DiscordID, applicant.Email, applicant.TokenHash}
	for _, detail := range details {
		if !g.Holds(detail) {
			t.Fatalf("%q was never stored", detail)
		}
	}
	g.forget(p.ID)
	g.wantNotStored(details...)
}
