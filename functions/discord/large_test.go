package discord_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/opence-serverless/master/functions/discord"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/api"
)

// countReads sends later interactions to a process whose reads are counted.
func (g *guild) countReads() *storetest.ReadCounter {
	twin, reads := g.Twin(g.discord.Settings()...), new(storetest.ReadCounter)
	twin.Router = api.NewRouter(twin.Web)
	twin.Serve(routes.Discord, func(m *master.Master) master.Function {
		parts := m.Parts
		reads.Store, parts.Store = m.Store, reads
		return discord.New(master.New(parts))
	})
	g.discord.HTTP = twin.Client(protocol.GenerateKey()).HTTP
	return reads
}

// readsOfEachInteraction returns how many items each reads on a master with so many publishers and servers.
func readsOfEachInteraction(t *testing.T, size int) map[string]int64 {
	g := newGuild(t)
	g.AddCrowd(size)
	last := mastertest.CrowdID(size - 1)
	_, err := g.Registry.Suspend(t.Context(), mastertest.Admin, last, "", 0)
	g.Check(err)
	_, err = g.Registry.Hide(t.Context(), mastertest.Admin, last, "0123456789abcdef", registry.Hiding{})
	g.Check(err)
	g.BuildIndexes()
	g.AddCrowdServers(size)
	_, post := g.apply(g.operator)
	reads, counts := g.countReads(), map[string]int64{}
	moderator := g.discord.Join("mona", discordtest.ApproverRole, discordtest.AdminRole)
	for _, c := range []struct{ command, option, typed, want string }{
		{"mod suspend", "publisher", "", "Crowd 00024"},
		{"mod suspend", "publisher", "crowd 02", "Crowd 02024"},
		{"mod revoke", "target", "crowd 02", "Crowd 02024"},
		{"mod resume", "publisher", "", string(last)},
		{"mod unhide", "server", "", "0123456789abcdef"},
		{"review", "application", "", "Gulch Club"},
		{"mod suspend", "publisher", "wd 01234", "Crowd 01234"},
		{"mod hide", "server", "", "Crowd 00024"},
	} {
		choices := fmt.Sprint(moderator.Complete(c.command, discordtest.Text(c.option, c.typed)))
		if !strings.Contains(choices, c.want) {
			t.Errorf("/%s suggests %s for %q, want %s", c.command, choices, c.typed, c.want)
		}
		counts[c.command+": "+c.typed] = reads.Items.Swap(0)
	}
	g.wantText(g.approver.Run("review").Message, "Gulch Club")
	counts["review"] = reads.Items.Swap(0)
	g.wantText(g.approver.Press(post, "Approve").Message, "Approved")
	counts["approve"] = reads.Items.Swap(0)
	// A server's name is looked for in every batch.
	g.onlySuggestion("mod hide", "server", fmt.Sprintf("crowd %05d", size-2))
	return counts
}

func TestNoReviewOrSuggestionReadsMoreOnAMasterOfTwiceTheSize(t *testing.T) {
	t.Parallel()
	const size, few = registry.PageSize + 100, 120
	batches := map[string]int64{"mod suspend: wd 01234": registry.PageSize, "mod hide: ": 2 * servers.BatchSize}
	large, larger := readsOfEachInteraction(t, size), readsOfEachInteraction(t, 2*size)
	for what, count := range large {
		if most := few + batches[what]; larger[what] != count || count > most {
			t.Errorf("%s takes %d reads, and %d at twice the size: want the same, and at most %d",
				what, count, larger[what], most)
		}
	}
}
