package stored

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/opence-serverless/master/cli/pack"
	"github.com/opence-serverless/master/functions/notify"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/store"
)

func TestFormat2OpensWhole(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *mastertest.Master{
		"SQLite":   func(t *testing.T) *mastertest.Master { return openSQL(t, registry2) },
		"DynamoDB": func(t *testing.T) *mastertest.Master { return onDynamo(openSQL(t, registry2), "scratch") },
		"export": func(t *testing.T) *mastertest.Master {
			m := emptyAt(t, registry2.time)
			load(m, readExport(m, "export-2.json"))
			return m
		},
		"pack": restorePack,
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t)
			wantSameItems(t, openSQL(t, registry2).Store, m.Store)
			wantHistory(t, m)
			wantFirstDecisions(t, m)
			wantNotesAndAlert(t, m)
			wantRemovalsToHold(t, m)
			wantRulesAndTimers(t, m)
		})
	}
}

func restorePack(t *testing.T) *mastertest.Master {
	m := emptyAt(t, registry2.time)
	reader, err := pack.Open(testdata + "pack-2.zip")
	m.Check(err)
	defer reader.Close()
	contents, export, err := reader.Read(t.TempDir())
	m.Check(err)
	load(m, export)

	manifest := pack.Manifest{Format: "opence-master-pack-1", Master: m.Key.ID(), Time: registry2.time, Publishers: 5}
	want := pack.Contents{
		Key: masterKey, Secrets: map[config.Name]string{config.DiscordToken: "a made-up token"},
		Files: map[string][]byte{
			"master.toml": []byte("[master]\nname = \"Sample Master\"\n"), "master.toml.old": []byte("# the owner's own\n"),
			"tls.crt": []byte("a made-up certificate\n"), "tls.key": []byte("its made-up key\n"),
		},
		ACME: map[string][]byte{"master.test": []byte("a made-up ACME entry\n")},
	}
	diff := cmp.Diff(manifest, reader.Manifest) +
		cmp.Diff(want, contents, cmp.Transformer("KeyFile", protocol.SecretKey.KeyFile))
	if diff != "" {
		t.Errorf("the pack differs:\n%s", diff)
	}
	return m
}

// wantSameItems checks that got has each of want's items, field for field. An import sends no notice again.
func wantSameItems(t *testing.T, want, got store.Store) {
	for _, kind := range store.Registry.Kinds() {
		if kind == store.Outbox {
			continue
		}
		for _, it := range items(t, want, kind) {
			found, err := got.Get(t.Context(), it.Key)
			if err != nil || !found[0].Exists() || found[0].Expires != it.Expires {
				t.Errorf("%s %s is missing, or has another expiry: %v", kind.Name, it.Sort, err)
			} else if diff := cmp.Diff(fieldsOf(t, it), fieldsOf(t, found[0])); diff != "" {
				t.Errorf("%s %s differs:\n%s", kind.Name, it.Sort, diff)
			}
		}
	}
}

// fieldsOf decodes an item without its type, so that no field is left out.
func fieldsOf(t *testing.T, it store.Item) (fields any) {
	var err error
	switch {
	case it.Kind == store.History || it.Kind == store.HistorySample:
		err = cbor.NewDecoder(flate.NewReader(bytes.NewReader(it.Data))).Decode(&fields)
	case len(it.Data) > 0:
		err = json.Unmarshal(it.Data, &fields)
	}
	if err != nil {
		t.Fatalf("%s %s: %v", it.Kind.Name, it.Sort, err)
	}
	return fields
}

func publisherOf(m *mastertest.Master, key protocol.SecretKey) protocol.PublisherID {
	owner, err := m.Registry.KeyHolder(m.T.Context(), key.Public().ID())
	m.Check(err)
	return owner.Publisher
}

// wantHistory checks the figures that the master gave when the samples were made.
func wantHistory(t *testing.T, m *mastertest.Master) {
	ctx, ranked := t.Context(), protocol.NewServerID(clubKey.Public().ID(), "ranked")
	totals, err := m.History.Totals(ctx, stats.Week, stats.Daily)
	m.Check(err)
	want := &stats.Figures{Minutes: 1495, Players: 4.7445, PeakPlayers: 13, PlayerHours: 118.2167, Servers: 2}
	if diff := cmp.Diff(want, totals.Summary, cmpopts.EquateApprox(0, 0.0001)); diff != "" || !totals.Simulated {
		t.Errorf("the totals differ, or don't say that they are simulated:\n%s", diff)
	}
	if top := totals.Shares.Maps[0]; top.Name != "sidewinder" || top.PlayerHours != 26 {
		t.Errorf("the most played map is %+v", top)
	}
	rankings, err := m.History.Rankings(ctx, stats.Week, 10)
	m.Check(err)
	if len(rankings.Servers) != 1 || rankings.Servers[0].Server.ID != ranked {
		t.Errorf("the rankings are %+v, want them without the unranked server", rankings.Servers)
	}
	played, err := m.History.Games(ctx, history.GameQuery{Server: ranked, Limit: history.MaxLimit})
	m.Check(err)
	if len(played.Games) != 31 || played.Games[0].Map != "beavercreek" || played.Games[0].PeakPlayers != 10 {
		t.Errorf("the games are %+v", played.Games)
	}
	choice, err := m.History.Choice(ctx, publisherOf(m, privateKey))
	m.Check(err)
	if !choice.Off || choice.Erased == 0 {
		t.Errorf("the publisher that turned its history off and erased it has %+v", choice)
	}
}

func wantNotesAndAlert(t *testing.T, m *mastertest.Master) {
	notes, err := m.Registry.Notes(t.Context(), publisherOf(m, clubKey))
	m.Check(err)
	if len(notes) != 1 || notes[0].Text != "Warned about a name." {
		t.Errorf("the notes are %+v", notes)
	}
	alert, err := m.Players().Alert(t.Context(), 80351110224678912)
	m.Check(err)
	tomorrow := m.Now().Add(players.AlertInterval)
	if alert.Due(20, m.Now()) || alert.Due(19, tomorrow) || !alert.Due(20, tomorrow) {
		t.Errorf("the player's alert is %+v, want one for 20 players that has just been sent", alert)
	}
}

// wantRemovalsToHold imports the older registry, which still blocks the network that was unblocked since.
func wantRemovalsToHold(t *testing.T, m *mastertest.Master) {
	var older bytes.Buffer
	_, err := backup.Full(t.Context(), &older, openSQL(t, registry1).Store, m.Key.ID(), m.Now())
	m.Check(err)
	contents, err := backup.Read(bytes.NewReader(older.Bytes()))
	m.Check(err)
	load(m, contents)
	policy := items(t, m.Store, store.NetlistPolicy)[0].Data
	if !strings.Contains(older.String(), "AS64500") || bytes.Contains(policy, []byte("AS64500")) {
		t.Errorf("the older export lacks the rule, or brought it back: %s", policy)
	}
}

func wantRulesAndTimers(t *testing.T, m *mastertest.Master) {
	ctx := t.Context()
	wantHidden := func(want bool, key protocol.SecretKey, instance protocol.Instance, name string) {
		t.Helper()
		game := gamesim.NewGame(m.Client(key), instance)
		game.Change(func(l *protocol.Listing) { l.Name = name })
		answer, err := game.Publish(ctx)
		m.Check(err)
		if answer.Hidden != want {
			t.Errorf("%q is told %+v, want hidden %t", name, answer, want)
		}
	}
	wantHidden(true, privateKey, "a", "Toad Hall")
	wantHidden(true, privateKey, "b", "Official CTF")
	wantHidden(false, clubKey, "b", "Official CTF")
	wantHidden(false, privateKey, "c", "Newt Pond")
	wantHidden(true, clubKey, "renamed", "Simulated rude") // the hide follows the name
	_, err := gamesim.NewGame(m.Client(suspendedKey), "main").Publish(ctx)
	m.Want(protocol.CodePublisherSuspended, err)

	m.Clock.Advance(2*time.Hour + time.Minute)
	m.Check(m.Registry.EndTimers(ctx))
	suspended, err := m.Registry.Publisher(ctx, publisherOf(m, suspendedKey))
	m.Check(err)
	if timers := items(t, m.Store, store.Timer); len(timers) != 0 || suspended.Words[0].Status != protocol.Approved {
		t.Errorf("after their end, %d timers are left, and the word is %+v", len(timers), suspended.Words)
	}
	wantHidden(false, suspendedKey, "main", "Back again")
	wantHidden(false, clubKey, "rude", "Simulated rude")
}

func TestTheBotRepeatsNoStoredPost(t *testing.T) {
	d := discordtest.New(t)
	m := openSQL(t, registry2, append(d.Settings(), "DISCORD_DIGEST=daily",
		"DISCORD_LIVE_CHANNEL="+discordtest.PlayersChannel, "DISCORD_DIGEST_CHANNEL="+discordtest.PlayersChannel)...)
	d.Now = m.Now
	playersCalls := func() []string {
		m.Check(notify.New(m.Master).Job(t.Context()))
		return slices.DeleteFunc(d.Calls(), func(call string) bool {
			return !strings.Contains(call, discordtest.PlayersChannel)
		})
	}
	if calls := playersCalls(); len(calls) != 0 {
		t.Errorf("the digest is posted and the live message's failure is recent, but the bot calls %q", calls)
	}
	m.Clock.Advance(time.Minute)
	stored, err := store.Load[struct{ Message discord.MessageRef }](t.Context(), m.Store, store.Post.Key("live"))
	m.Check(err)
	edit := "PATCH /channels/" + discordtest.PlayersChannel + "/messages/" + stored.Value.Message.ID
	if calls := playersCalls(); len(calls) == 0 || calls[0] != edit {
		t.Errorf("the bot calls %q, want %q first", calls, edit)
	}
}
