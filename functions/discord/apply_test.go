package discord_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestApplyApprovePublishListedInBothFormShapes(t *testing.T) {
	for _, oldForms := range []bool{false, true} {
		t.Run(fmt.Sprint("action rows ", oldForms), func(t *testing.T) {
			g := newGuild(t)
			g.operator.OldForms = oldForms
			key, post := g.apply(g.operator, "note", "We host on weekends")
			g.wantText(post, "`Gulch Club`", "`We host on weekends`", "<@"+g.operator.ID+"> `olga`",
				string(key.Public().ID())+"`, proven", "Servers\n2", "`eu`")
			_, err := g.publish(key, "main")
			g.Want(protocol.CodePublisherPending, err)

			pressed := g.approver.Press(post, "Approve")
			g.wantText(g.lastPost(), "**Approved** by `anna (Discord)`")
			if !isUpdate(pressed) || len(g.lastPost().Buttons()) > 0 {
				t.Fatalf("the press did not finish its own message: %s", pressed.Raw)
			}
			g.wantText(g.lastDM(g.operator), "**approved**", "4 servers", "\nhttps://master.test "+g.Key.String()+"\n")

			id, err := g.publish(key, "main")
			g.Check(err)
			g.Probe(true)
			if listed := g.Listed(); len(listed) != 1 || listed[0].ID != id || listed[0].Publisher.Name != "Gulch Club" {
				t.Fatalf("the list is %+v", listed)
			}
		})
	}
}

func TestDenialReachesTheGameAndTheApplicantInBothFormShapes(t *testing.T) {
	for _, oldForms := range []bool{false, true} {
		g := newGuild(t)
		g.approver.OldForms = oldForms
		key, post := g.apply(g.operator)
		g.deny(post, "That name is taken")
		g.wantText(g.lastPost(), "**Denied** by `anna (Discord)`: `That name is taken`")
		g.wantText(g.lastDM(g.operator), "**denied**: `That name is taken`")
		_, err := g.publish(key, "main")
		g.Want(protocol.CodeApplicationDenied, err)
		if !strings.Contains(err.Error(), "That name is taken") {
			t.Errorf("the game is told %q", err)
		}
	}
}

func TestEveryStepCanGoToAnotherProcess(t *testing.T) {
	g, key := newGuild(t), protocol.GenerateKey()
	steps := runApply(g.operator, 9)
	g.restart()
	f := g.open(g.operator, steps)
	g.restart()
	refusal := g.operator.Submit(f.Answer, f.filled(key, "name", "x"))
	g.restart()
	again := g.operator.Press(refusal.Message, "Edit the form")
	g.restart()
	g.operator.Submit(again, map[string]string{"name": "Gulch Club"})
	a := g.applications()
	if len(a) != 1 || a[0].Servers != 9 || a[0].Region != "eu" || !a[0].Proven || a[0].PublicKey != key.Public() {
		t.Fatalf("the applications are %+v", a)
	}
}

func TestNoInteractionCallsDiscord(t *testing.T) {
	g, key := newGuild(t), protocol.GenerateKey()
	f := g.form(g.operator)
	g.operator.Submit(f.Answer, f.filled(key))
	g.approver.Press(g.approver.Run("review").Message, "Approve")
	id := string(g.applications()[0].Publisher)
	g.wantText(g.admin.Run("mod suspend", discordtest.Text("publisher", id)).Message, "Done")
	g.wantText(g.operator.Run("status").Message, "suspended")
	if calls := g.discord.Calls(); len(calls) > 0 {
		t.Errorf("interactions called %v", calls)
	}
}

func TestApplyRefusesOptionsOutsideItsMenus(t *testing.T) {
	g := newGuild(t, "REGIONS=eu,sa")
	g.operator.Run("status")
	for _, servers := range []int{-1, 0, 65} {
		g.refused("servers must be from 1 to 64", func() discordtest.Answer { return runApply(g.operator, servers) })
	}
	g.refused("region must be one of eu, sa", func() discordtest.Answer {
		return g.operator.Run("apply", discordtest.Text("region", "asia"), discordtest.Number("servers", 1))
	})
}

func TestTheLongestRegionAndNumberFitACustomID(t *testing.T) {
	region := strings.Repeat("r", 16)
	g := newGuild(t, "REGIONS="+region)
	f := g.open(g.operator, g.operator.Run("apply", discordtest.Text("region", region), discordtest.Number("servers", 64)))
	refusal := g.operator.Submit(f.Answer, f.filled(protocol.GenerateKey(), "name", "x"))
	again := g.operator.Press(refusal.Message, "Edit the form")
	g.wantText(g.operator.Submit(again, map[string]string{"name": "Gulch Club"}).Message, "Your application is in")
}

func TestEachRefusalBringsBackItsOwnDraft(t *testing.T) {
	g := newGuild(t)
	shown := g.form(g.operator).Answer
	for _, name := range []string{"a", "b"} {
		shown = g.operator.Press(g.operator.Submit(shown, map[string]string{"name": name}).Message, "Edit the form")
		if got := shown.Inputs()["name"].Value; got != name {
			t.Errorf("the form holds %q, want %q", got, name)
		}
	}
}

func TestOneUserSubmittingTwiceAtOnceMakesOneApplication(t *testing.T) {
	g := newGuild(t)
	f := g.form(g.operator)
	g.Spy.Before(func(c storetest.Call) bool {
		return c.Method == storetest.Commit && c.Touches(store.Application)
	}, func() {
		g.wantText(g.operator.Submit(f.Answer, f.filled(protocol.GenerateKey())).Message, "Your application is in")
	})
	g.wantText(g.operator.Submit(f.Answer, f.filled(protocol.GenerateKey())).Message, "is pending")
	g.deliver()
	if len(g.applications()) != 1 || len(g.discord.Posts()) != 1 {
		t.Fatalf("%d applications and %d posts", len(g.applications()), len(g.discord.Posts()))
	}
}

func TestAUserHearsOfTheirLimitsBeforeSigningAnything(t *testing.T) {
	g := newGuild(t)
	for range 3 {
		_, post := g.apply(g.operator)
		g.refused("is pending", func() discordtest.Answer { return runApply(g.operator, 1) })
		g.deny(post, "no")
	}
	g.refused("may apply 3 times a day: try again in 24 h", func() discordtest.Answer { return runApply(g.operator, 1) })
	g.Clock.Advance(24 * time.Hour)
	g.apply(g.operator)
}

func TestAKeyIsRefusedWhilePendingPastItsDailyLimitOrOnceAPublishers(t *testing.T) {
	g, key := newGuild(t, "APPLICATIONS_PER_KEY=1"), protocol.GenerateKey()
	submit := func(u *discordtest.User) discordtest.Answer {
		f := g.form(u)
		return u.Submit(f.Answer, f.filled(key))
	}
	second := func() discordtest.Answer { return submit(g.admin) }
	submit(g.operator)
	g.wantText(g.refused("has an application pending", second).Message, "Public key")
	g.deliver()
	g.deny(g.lastPost(), "no")
	g.refused("one key may apply 1 times a day", second)
	key, _ = g.approved(g.operator)
	g.refused("belongs to a publisher", second)
}

func TestAProofIsRequiredUnlessPolicyAllowsUnprovenApplications(t *testing.T) {
	g := newGuild(t)
	f := g.form(g.operator)
	g.refused("**Proof** of key is required", func() discordtest.Answer {
		return g.operator.Submit(f.Answer, f.filled(protocol.GenerateKey(), "proof", ""))
	})

	lax := newGuild(t, "REQUIRE_PROOF=false")
	if !f.Inputs()["proof"].Required || lax.form(lax.operator).Inputs()["proof"].Required {
		t.Error("the form's proof input doesn't follow the policy")
	}
	_, post := lax.apply(lax.operator, "proof", "")
	lax.wantText(post, "**unproven**")
}

func TestAFloodAlertsOnceAndStopsOnlyUnprovenApplications(t *testing.T) {
	g := newGuild(t, "REQUIRE_PROOF=false", "APPLICATIONS_PER_HOUR=2")
	g.apply(g.discord.Join("one"), "proof", "")
	g.apply(g.discord.Join("two"), "proof", "")
	f := g.form(g.operator)
	refusal := g.refused("without a proof of key", func() discordtest.Answer {
		return g.operator.Submit(f.Answer, f.filled(protocol.GenerateKey(), "proof", ""))
	})
	if g.operator.Press(refusal.Message, "Edit the form").Inputs()["name"].Value != "Gulch Club" {
		t.Error("the form is not offered again, to add a proof")
	}
	g.apply(g.discord.Join("three"))
	g.apply(g.operator, "name", "Unposted")
	g.wantText(g.lastPost(), "More than 2 applications", "/review")
	if len(g.discord.Posts()) != 3 {
		t.Fatalf("%d posts, want two and the alert", len(g.discord.Posts()))
	}

	choices := g.approver.Complete("review", discordtest.Text("application", "unpo"))
	if len(choices) != 1 {
		t.Fatalf("the choices are %v", choices)
	}
	shown := g.approver.Run("review", discordtest.Text("application", choices[0].Value))
	if !shown.Private() {
		t.Error("/review shows an applicant to the whole channel")
	}
	g.wantText(g.approver.Press(shown.Message, "Approve").Message, "**Approved**", "`Unposted`")
	g.wantText(g.lastDM(g.operator), "**approved**")

	g.Clock.Advance(time.Hour)
	_, post := g.apply(g.discord.Join("five"), "name", "Next Hour")
	g.wantText(post, "Next Hour")
}

func TestWithdrawAsksFirstAndFreesTheUserAndTheKey(t *testing.T) {
	g := newGuild(t)
	key, _ := g.apply(g.operator)
	question := g.refused("Withdraw the application", func() discordtest.Answer { return g.operator.Run("withdraw") })
	g.wantUnchanged(func() { g.wantText(g.operator.Press(question.Message, "Cancel").Message, "Cancelled") })
	g.refused("has no application", func() discordtest.Answer { return g.admin.Press(question.Message, "Withdraw") })

	g.operator.Press(question.Message, "Withdraw")
	g.deliver()
	g.wantText(g.lastPost(), "**Withdrawn**")
	if len(g.lastPost().Buttons())+len(g.discord.DMs(g.operator.ID)) > 0 {
		t.Error("a withdrawn application kept its buttons, or brought a direct message")
	}
	_, err := g.publish(key, "main")
	g.Want(protocol.CodeUnknownKey, err)
	g.refused("no pending application", func() discordtest.Answer { return g.operator.Run("withdraw") })
	f := g.form(g.operator)
	g.wantText(g.operator.Submit(f.Answer, f.filled(key)).Message, "Your application is in")
}

func TestAnApprovedApplicationCannotBeWithdrawn(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	question := g.operator.Run("withdraw")
	g.approver.Press(post, "Approve")
	g.refused("was approved already", func() discordtest.Answer { return g.operator.Press(question.Message, "Withdraw") })
}

func TestADeletedApplicationsContactIsInNoItem(t *testing.T) {
	g := newGuild(t)
	f := g.form(g.operator)
	g.operator.Submit(f.Answer, f.filled(protocol.GenerateKey(), "name", "x")) // leaves a draft
	g.apply(g.operator)
	g.operator.Press(g.operator.Run("withdraw").Message, "Withdraw")
	_, post := g.apply(g.operator)
	g.deny(post, "no")
	g.discord.Fail(discordtest.Fault{}, discordtest.Fault{Status: 503}) // the direct message fails
	g.deliver()
	if !g.Holds(g.operator.ID) || !g.Holds(g.operator.Name) {
		t.Fatal("the contact was never stored")
	}
	g.Clock.Advance(applications.ClosedRetention)
	g.Check(g.Applications.Purge(t.Context()))
	for _, detail := range []string{g.operator.ID, g.operator.Name, post.ID} {
		if g.Holds(detail) || strings.Contains(g.Logged.String(), detail) {
			t.Errorf("%q is still stored, or was logged", detail)
		}
	}
}
