package backup_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/sqlite"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

var admin = mastertest.Admin

func importer(m *mastertest.Master) *backup.Importer {
	return &backup.Importer{Self: m.Key.ID(), Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now,
		Log: m.Log, Servers: m.Servers}
}

type exporter func(context.Context, io.Writer, store.Store, protocol.KeyID, time.Time) (backup.Summary, error)

func exported(m *mastertest.Master, how exporter) string {
	m.T.Helper()
	var text strings.Builder
	_, err := how(m.T.Context(), &text, m.Store, m.Key.ID(), m.Now())
	m.Check(err)
	return text.String()
}

func tryImport(m *mastertest.Master, text string) (backup.Report, error) {
	contents, err := backup.Read(strings.NewReader(text))
	if err != nil {
		return backup.Report{}, err
	}
	return importer(m).Import(m.T.Context(), admin, contents)
}

func imported(m *mastertest.Master, text string) backup.Report {
	m.T.Helper()
	report, err := tryImport(m, text)
	m.Check(err)
	return report
}

// stored returns the registry's items as text, less those that an import adds or leaves out on purpose.
func stored(m *mastertest.Master) (items []string) {
	for _, it := range m.Memory.Items(store.Registry) {
		ofTheImport := it.Kind == store.Audit && bytes.Contains(it.Data, []byte(`"action":"import"`))
		if it.Kind != store.Outbox && !ofTheImport && !it.Expired(m.Now()) {
			items = append(items, fmt.Sprintf("%s %s %d %q", it.Kind.Name, it.Sort, it.Expires, it.Data))
		}
	}
	return items
}

func wipe(m *mastertest.Master) {
	m.Memory.Wipe(store.Registry)
	m.Memory.Wipe(store.Live)
}

// filledMaster is a master that has some of everything in its registry.
type filledMaster struct {
	*mastertest.Master
	peer         *mastertest.Master
	ours, theirs mastertest.Operator
	pending      applications.Application
	player       protocol.PublicKey
}

const (
	ownerID, pendingID, blockedID                    = "1110001", "1110002", "1110003"
	playerID, cheatID             protocol.DiscordID = 1110004, 1110005
	hiddenServer                  protocol.ServerID  = "4c5f15237c866f6f"
)

func (b *filledMaster) did(_ audit.Outcome, err error) {
	b.T.Helper()
	b.Check(err)
	b.Clock.Advance(time.Second)
}

func (b *filledMaster) links() *players.Accounts { return players.New(b.Store, b.Now, b.Settings) }

func (b *filledMaster) mergePeer() {
	shared, err := b.peer.Registry.Share(b.T.Context(), 0)
	b.Check(err)
	_, err = b.Registry.Merge(b.T.Context(), b.peer.Key.ID(), b.Now().Unix(), shared)
	b.Check(err)
}

func (b *filledMaster) setRule(verdict netlist.Action, system string) {
	target, err := netlist.ParseTarget(system)
	b.Check(err)
	b.Check(store.Update(b.T.Context(), b.Store, netlist.PolicyKey,
		func(r store.Record[netlist.Policy]) ([]store.Write, error) {
			r.Value.Rules = append(r.Value.Rules, netlist.Rule{Action: verdict, Target: target, Note: "private rule"})
			return []store.Write{r.Put()}, nil
		}))
}

func (b *filledMaster) publisher(id protocol.PublisherID) registry.Publisher {
	b.T.Helper()
	p, err := b.Registry.Publisher(b.T.Context(), id)
	b.Check(err)
	return p
}

func newFilledMaster(t *testing.T) *filledMaster {
	b := &filledMaster{peer: mastertest.New(t), player: protocol.GenerateKey().Public()}
	b.Master = mastertest.New(t, "DISCORD_GUILD=1", "PEERS=https://peer.test "+b.peer.Key.String())
	ctx, r := t.Context(), b.Registry
	_, alertErr := b.links().SetAlert(ctx, playerID, 8)
	b.Check(alertErr)

	b.ours.Key = protocol.GenerateKey()
	owner := registry.Contact{DiscordID: ownerID, DiscordName: "private <owner> é"}
	_, err := b.Applications.Deny(ctx, admin, b.Apply(b.ours.Key, owner).ID, "private denial")
	b.Check(err)
	verdict, err := b.Applications.Approve(ctx, admin, b.Apply(b.ours.Key, owner).ID, 8)
	b.did(verdict.Outcome, err)
	b.ours.ID = verdict.Application.Publisher
	b.Check(b.Applications.SetAlerts(ctx, ownerID, true))
	spare := protocol.GenerateKey().Public()
	b.did(r.AddKey(ctx, admin, b.ours.ID, spare))
	b.did(r.RevokeKey(ctx, admin, spare.ID(), "private leak"))
	b.did(r.Hide(ctx, admin, b.ours.ID, hiddenServer, registry.Hiding{
		Reason: "private hiding", Length: 48 * time.Hour, Name: "private name", HostKey: spare.ID(),
	}))
	b.did(r.SetUnranked(ctx, admin, b.ours.ID, hiddenServer, true))
	b.did(r.AddNote(ctx, admin, b.ours.ID, "private note é"))
	b.did(r.Suspend(ctx, admin, b.Approved(0).ID, "", 48*time.Hour))
	b.did(r.Suspend(ctx, admin, b.Approved(0).ID, "private suspension", 0))

	b.theirs = b.peer.Approved(9)
	b.mergePeer()
	b.did(r.SetQuota(ctx, admin, b.theirs.ID, 3))
	b.Check(peers.Seed(ctx, b.Store, b.peer.Key.ID(), b.Now().Unix()))

	applicant := registry.Contact{DiscordID: pendingID, DiscordName: "private applicant"}
	b.Check(b.Applications.Withdraw(ctx, pendingID, b.Apply(protocol.GenerateKey(), applicant).ID))
	b.pending = b.Apply(protocol.GenerateKey(), applicant)
	b.did(b.Applications.Block(ctx, admin, blockedID, "private block"))

	b.did(b.links().Add(ctx, admin, players.Player{ID: playerID, Name: "private player"}, b.player))
	b.did(b.links().Add(ctx, admin, players.Player{ID: cheatID, Name: "private cheat"}, protocol.GenerateKey().Public()))
	b.did(b.links().Revoke(ctx, admin, cheatID, "private ban"))
	b.setRule(netlist.Block, "AS64500")
	b.did(b.Applications.Block(ctx, admin, pendingID, ""))
	b.did(b.Applications.Unblock(ctx, admin, pendingID))
	_, err = pagetext.New(b.Store, b.Now).Set(ctx, admin, pagetext.Privacy, []byte("private text"), false)
	b.Check(err)
	b.did(b.Servers.AddRules(ctx, admin, []namerules.Rule{{Words: "toad", Reason: "private rule"}}))
	b.did(b.Servers.AddRules(ctx, admin, []namerules.Rule{{Words: "Night Owls", ReservedFor: b.ours.ID}}))
	b.Check(history.Simulate(ctx, b.History, []history.SimulatedServer{
		{Publisher: b.ours.ID, Key: b.ours.Key.Public(), Instance: "past", Name: "private past"},
	}, 48*time.Hour, 1))
	b.Check(b.History.Sample(ctx, b.List))
	b.did(b.History.TurnOff(ctx, admin, b.theirs.ID))
	b.Check(b.Store.Commit(ctx,
		store.Item{Key: store.Post.Key(string(b.pending.ID))}.Replace([]byte(`{"message":"private <post>"}`),
			b.Now().Unix()+5000),
		store.Item{Key: store.Post.Key("binary")}.Replace([]byte("\xff private text"), 0),
		store.Item{Key: store.Post.Key("spaced")}.Replace([]byte(`{ "a": 1 }`), 0),
		store.Item{Key: store.Post.Key("null")}.Replace([]byte(`null`), 0),
		store.Item{Key: store.Post.Key("empty")}.Replace(nil, 0)))
	return b
}

func TestExportThenImportGivesTheSameRegistryAndSendsNoOldNotice(t *testing.T) {
	b := newFilledMaster(t)
	for _, kind := range store.Registry.Kinds() {
		held := slices.ContainsFunc(b.Memory.Items(store.Registry), func(it store.Item) bool { return it.Kind == kind })
		if !held && kind != store.Identity {
			t.Errorf("newFilledMaster stores no %s item, so nothing shows that one travels", kind.Name)
		}
	}
	before, text := stored(b.Master), exported(b.Master, backup.Full)
	wipe(b.Master)
	b.Clock.Advance(time.Hour)
	report := imported(b.Master, text)
	if diff := cmp.Diff(before, stored(b.Master)); diff != "" {
		t.Error(diff)
	}
	notices, err := outbox.Waiting(t.Context(), b.Store, 0)
	b.Check(err)
	if len(notices) != 0 || len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "will not be sent") {
		t.Errorf("%d notices wait, and the warnings are %q", len(notices), report.Warnings)
	}

	held := b.Memory.Items(store.Registry)
	if again := imported(b.Master, text); again.Changed() != 0 || !cmp.Equal(held, b.Memory.Items(store.Registry)) {
		t.Errorf("a second import wrote something: %+v", again)
	}
	entries, err := audit.Search(t.Context(), b.Store, audit.Filter{Text: "import"})
	b.Check(err)
	if len(entries) != 1 {
		t.Errorf("the audit trail has %+v", entries)
	}
}

func TestAKeyThatChangedHandsStaysItsNewHolders(t *testing.T) {
	b := newFilledMaster(t)
	distrusting := b.Twin()
	verdict, err := distrusting.Applications.Approve(t.Context(), admin,
		distrusting.Apply(b.theirs.Key, registry.Contact{}).ID, 0)
	b.Check(err)
	text := exported(b.Master, backup.Full)
	wipe(b.Master)
	imported(b.Master, text)
	holder, err := b.Registry.KeyHolder(t.Context(), b.theirs.Key.Public().ID())
	b.Check(err)
	if holder.Publisher != verdict.Application.Publisher || len(b.publisher(b.theirs.ID).Keys) != 1 {
		t.Errorf("the key is %s's, and its former holder is %+v", holder.Publisher, b.publisher(b.theirs.ID))
	}
}

func TestAPublicExportHasNothingPrivateAndLosesNothingOnImport(t *testing.T) {
	b := newFilledMaster(t)
	full, public := exported(b.Master, backup.Full), exported(b.Master, backup.Public)
	for _, private := range []string{"private", "11100", `"a_`, "admin", b.player.String(), `"registry"`,
		`"applications"`, string(hiddenServer)} {
		if strings.Contains(public, private) || !strings.Contains(full, private) {
			t.Errorf("%q must be in the full export alone", private)
		}
	}
	before := stored(b.Master)
	if report := imported(b.Master, public); report.Changed() != 0 {
		t.Errorf("importing it changed %+v", report)
	}
	wipe(b.Master)
	imported(b.Master, public)
	b.Check(b.Registry.MayPublish(b.publisher(b.ours.ID), b.ours.Key.Public()))
	imported(b.Master, full)
	if diff := cmp.Diff(before, stored(b.Master)); diff != "" {
		t.Errorf("the full export, after the public one: %s", diff)
	}
}

func TestARestoreUndoesNoLaterDecision(t *testing.T) {
	b := newFilledMaster(t)
	ctx, r := t.Context(), b.Registry
	backup := exported(b.Master, backup.Full)

	b.did(r.RevokeKey(ctx, admin, b.ours.Key.Public().ID(), ""))
	b.did(r.Rename(ctx, admin, b.ours.ID, "Renamed since"))
	b.did(r.Unhide(ctx, admin, b.ours.ID, hiddenServer))
	b.did(r.Revoke(ctx, admin, b.ours.ID, ""))
	b.did(b.peer.Registry.Revoke(ctx, admin, b.theirs.ID, ""))
	b.mergePeer()
	_, err := b.Applications.Deny(ctx, admin, b.pending.ID, "no")
	b.Check(err)
	b.did(b.Applications.Block(ctx, admin, ownerID, ""))
	b.did(b.links().Revoke(ctx, admin, playerID, "later"))
	b.setRule(netlist.Allow, "AS64501")

	before := stored(b.Master)
	imported(b.Master, backup)
	if diff := cmp.Diff(before, stored(b.Master)); diff != "" {
		t.Error(diff)
	}
}

func TestARevocationSurvivesAnImportFromEitherSideThoughTheOtherIsNewer(t *testing.T) {
	for _, inFile := range []bool{true, false} {
		t.Run(fmt.Sprint("in the file: ", inFile), func(t *testing.T) {
			b := newFilledMaster(t)
			ctx, r := t.Context(), b.Registry
			common := exported(b.Master, backup.Full)
			b.did(r.RevokeKey(ctx, admin, b.theirs.Key.Public().ID(), ""))
			b.did(r.Revoke(ctx, admin, b.ours.ID, "for good"))
			b.did(b.Applications.Block(ctx, admin, ownerID, ""))
			b.did(b.links().Revoke(ctx, admin, playerID, "banned"))
			b.setRule(netlist.Block, "AS64502")
			revoking := exported(b.Master, backup.Full)

			wipe(b.Master)
			imported(b.Master, common)
			b.did(r.SetQuota(ctx, admin, b.ours.ID, 12))
			b.did(b.links().Add(ctx, admin, players.Player{ID: playerID, Name: "again"}, protocol.GenerateKey().Public()))
			b.setRule(netlist.Block, "AS64503")
			told := b.publisher(b.ours.ID).LastDecisionAt
			if !inFile {
				newer := exported(b.Master, backup.Full)
				wipe(b.Master)
				imported(b.Master, revoking)
				revoking, told = newer, b.publisher(b.ours.ID).LastDecisionAt
			}
			imported(b.Master, revoking)

			ours := b.publisher(b.ours.ID)
			if got := r.Standing(ours); got.Status != protocol.Revoked || got.Quota != 12 || ours.LastDecisionAt <= told {
				t.Errorf("the publisher stands as %+v; peers were told at %d, and now at %d", got, told,
					ours.LastDecisionAt)
			}
			b.Want(protocol.CodeKeyRevoked, r.MayPublish(b.publisher(b.theirs.ID), b.theirs.Key.Public()))
			_, err := b.links().Pass(ctx, b.player)
			b.Want(protocol.CodeLinkRevoked, err)
			owner, err := b.Applications.Applicant(ctx, ownerID)
			b.Check(err)
			policy, err := store.Load[netlist.Policy](ctx, b.Store, netlist.PolicyKey)
			b.Check(err)
			if owner.Block == nil || len(policy.Value.Rules) != 3 {
				t.Errorf("the block is %v, and the rules are %v", owner.Block, policy.Value.Rules)
			}
		})
	}
}

func TestARevokedKeyStaysRevokedWhoeverHoldsItNow(t *testing.T) {
	m := mastertest.New(t)
	first := m.Approved(0)
	_, err := m.Registry.RevokeKey(t.Context(), admin, first.Key.Public().ID(), "")
	m.Check(err)
	text := exported(m, backup.Full)
	wipe(m)
	verdict, err := m.Applications.Approve(t.Context(), admin, m.Apply(first.Key, registry.Contact{}).ID, 0)
	m.Check(err)
	if report := imported(m, text); len(report.Warnings) != 1 {
		t.Errorf("the warnings are %q", report.Warnings)
	}
	second, err := m.Registry.Publisher(t.Context(), verdict.Application.Publisher)
	m.Check(err)
	m.Want(protocol.CodeKeyRevoked, m.Registry.MayPublish(second, first.Key.Public()))
}

func TestAPublisherThatAPeerBroughtBeforeTheImportGetsItsOriginAndFlagsBack(t *testing.T) {
	for name, wait := range map[string]time.Duration{"while the old master ran": 0, "after it stopped": time.Hour} {
		t.Run(name, func(t *testing.T) {
			b := newFilledMaster(t)
			b.did(b.Registry.SetTrusted(t.Context(), admin, b.ours.ID, hiddenServer, true))
			text := exported(b.Master, backup.Full)
			wipe(b.Master)
			b.Clock.Advance(wait - time.Second) // with no wait, back to that last decision
			for _, status := range []protocol.Status{protocol.Approved, protocol.Suspended} {
				_, err := b.Registry.Merge(t.Context(), b.peer.Key.ID(), b.Now().Unix(),
					[]protocol.SharedPublisher{{ID: b.ours.ID, Name: "Old name", Status: &status, Updated: b.Now().Unix()}})
				b.Check(err)
				b.Clock.Advance(time.Minute)
			}
			imported(b.Master, text)
			if p := b.publisher(b.ours.ID); p.Origin != b.Key.ID() || p.Name == "Old name" ||
				!p.Flags[hiddenServer].Hidden || b.Registry.Standing(p).Status != protocol.Suspended {
				t.Errorf("the publisher is %+v", p)
			}
		})
	}
}

func TestAnImportThatStopsAtAnyCommitIsFinishedByAnother(t *testing.T) {
	b := newFilledMaster(t)
	want, text := stored(b.Master), exported(b.Master, backup.Full)
	for stop := 1; ; stop++ {
		wipe(b.Master)
		commits := 0
		b.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
			if call.Method == storetest.Commit {
				commits++
				if commits >= stop {
					return storetest.ErrInjected
				}
			}
			return proceed()
		})
		_, err := tryImport(b.Master, text)
		b.Spy.Intercept(nil)
		if err == nil && stop > 5 {
			return
		}
		if !errors.Is(err, storetest.ErrInjected) || !strings.Contains(err.Error(), "Run it again") {
			t.Fatalf("stopped at commit %d: %v", stop, err)
		}
		imported(b.Master, text)
		if diff := cmp.Diff(want, stored(b.Master)); diff != "" {
			t.Fatalf("stopped at commit %d: %s", stop, diff)
		}
	}
}

func TestADryRunWritesNothingAndReportsWhatAnImportDoes(t *testing.T) {
	b := newFilledMaster(t)
	text := exported(b.Master, backup.Full)
	wipe(b.Master)
	contents, err := backup.Read(strings.NewReader(text))
	b.Check(err)
	planned, err := importer(b.Master).DryRun(t.Context(), contents)
	b.Check(err)
	if len(b.Memory.Items(store.Registry))+len(b.Memory.Items(store.Live)) != 0 {
		t.Error("it wrote something")
	}
	if diff := cmp.Diff(planned, imported(b.Master, text)); diff != "" || planned.Changed() == 0 {
		t.Errorf("it planned %d changes: %s", planned.Changed(), diff)
	}
}

func TestAnOldBackupBringsBackNoApplicationOrLinkThatIsOverdue(t *testing.T) {
	b := newFilledMaster(t)
	text := exported(b.Master, backup.Full)
	wipe(b.Master)
	b.Clock.Advance(players.Retention)
	imported(b.Master, text)
	b.Check(b.Applications.Purge(t.Context()))
	all, err := b.Applications.All(t.Context())
	b.Check(err)
	if b.Holds("private player") || b.Holds("private <post>") ||
		slices.ContainsFunc(all, applications.Application.Discarded) {
		t.Errorf("the registry holds %q", stored(b.Master))
	}
}

func TestOfAPeersExportOnlyThatPeersWordsAreTaken(t *testing.T) {
	b := newFilledMaster(t)
	b.did(b.Registry.Suspend(t.Context(), admin, b.theirs.ID, "private suspension", 0))
	text := exported(b.Master, backup.Full)

	reader := b.peer.Twin("PEERS=https://busy.test " + b.Key.String())
	wipe(reader)
	imported(reader, text)
	p, err := reader.Registry.Publisher(t.Context(), b.theirs.ID)
	reader.Check(err)
	if len(p.Words) != 1 || p.Words[0].Source != b.Key.ID() || len(p.Keys) != 0 || reader.Holds("private") ||
		reader.Holds(ownerID) {
		t.Errorf("the registry holds %q", stored(reader))
	}
	p, err = reader.Registry.Publisher(t.Context(), b.ours.ID)
	reader.Check(err)
	reader.Check(reader.Registry.MayPublish(p, b.ours.Key.Public()))
	if again := imported(reader, text); again.Changed() != 0 {
		t.Errorf("a second import changed %+v", again)
	}
}

// grown returns a master with so many publishers, each with its application and its audit entries.
func grown(t testing.TB, publishers int) *mastertest.Master {
	m := mastertest.New(t, "REQUIRE_PROOF=false", "APPLICATIONS_PER_HOUR=100000")
	apps := applications.New(m.Memory, m.Now, m.Settings, m.Registry.On(m.Memory))
	for i := range publishers {
		form := applications.Form{Name: "Gulch Club", Key: protocol.GenerateKey().Public(), Servers: 1,
			Contact: registry.Contact{DiscordID: fmt.Sprint(i + 1)}}
		a, err := apps.Apply(t.Context(), admin, form)
		m.Check(err)
		_, err = apps.Enrol(t.Context(), admin, a.ID, 0)
		m.Check(err)
	}
	return m
}

// moveMany holds that a large registry moves whole, in calls that grow only with its size.
func moveMany(t *testing.T, publishers int) {
	m := grown(t, publishers)
	before, text := stored(m), exported(m, backup.Full)
	// It streams: 7 calls for each page of 250 publishers, with their applications, audit entries, keys and contacts.
	if calls := len(m.Spy.Drain()); calls > len(store.Registry.Kinds())+5+7*publishers/250 {
		t.Errorf("the export made %d calls", calls)
	}
	wipe(m)
	imported(m, text)
	if calls := len(m.Spy.Drain()); calls > 50+publishers/4 || !slices.Equal(before, stored(m)) {
		t.Errorf("the import made %d calls, or the registry differs", calls)
	}
}

func TestARegistryOfSeveralPagesMovesWhole(t *testing.T) { moveMany(t, 600) }

func BenchmarkMove(b *testing.B) {
	for _, publishers := range []int{2500, 10_000} {
		m := grown(b, publishers)
		text := exported(m, backup.Full)
		b.Run(fmt.Sprint("import/", publishers), func(b *testing.B) {
			for b.Loop() {
				db, err := sqlite.Open(b.Context(), filepath.Join(m.T.TempDir(), "master.db"), m.Now)
				m.Check(err)
				m.T.Cleanup(func() { db.Close() })
				m.Store, m.Registry = db, m.Registry.On(db)
				imported(m, text)
			}
		})
		b.Run(fmt.Sprint("export/", publishers), func(b *testing.B) {
			for b.Loop() {
				b.SetBytes(int64(len(exported(m, backup.Full))))
			}
		})
	}
}

func TestOurQuotaOnAPeersPublisherIsNotExportedAsAnOpinion(t *testing.T) {
	b := newFilledMaster(t)
	var file struct {
		Publishers []struct {
			ID       protocol.PublisherID
			Opinions []backup.Opinion
		}
	}
	b.Check(json.Unmarshal([]byte(exported(b.Master, backup.Public)), &file))
	var sources []protocol.KeyID
	for _, p := range file.Publishers {
		for _, opinion := range p.Opinions {
			if p.ID == b.theirs.ID {
				sources = append(sources, opinion.Source)
			}
		}
	}
	if len(sources) != 1 || sources[0] == b.Key.ID() {
		t.Errorf("another master would read approvals by %v", sources)
	}
}
