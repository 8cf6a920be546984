package registry_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// mesh returns masters that all trust each other.
func mesh(t *testing.T, n int, settings ...string) []*mastertest.Master {
	masters, lines := make([]*mastertest.Master, n), make([]string, n)
	for i := range masters {
		masters[i] = mastertest.New(t)
		lines[i] = fmt.Sprintf("https://master%d.test %s", i, masters[i].Key)
	}
	for i := range masters {
		masters[i] = masters[i].Twin(append(settings, "PEERS="+strings.Join(lines, ","))...)
	}
	return masters
}

// peerAnswer is one answer of a master's, as a peer reads it.
type peerAnswer struct {
	from    protocol.KeyID
	time    int64
	records []protocol.SharedPublisher
}

func sharedBy(m *mastertest.Master, since int64) peerAnswer {
	m.T.Helper()
	records, err := m.Registry.Share(m.T.Context(), since)
	m.Check(err)
	s := peerAnswer{from: m.Key.ID(), time: m.Now().Unix()}
	for _, record := range records {
		raw, err := json.Marshal(record)
		m.Check(err)
		record, err = protocol.ParseSharedPublisher(raw, s.time)
		m.Check(err)
		s.records = append(s.records, record)
	}
	return s
}

func (s peerAnswer) to(m *mastertest.Master) (refused []string) {
	m.T.Helper()
	merged, err := m.Registry.Merge(m.T.Context(), s.from, s.time, s.records)
	m.Check(err)
	m.Check(m.Applications.CloseOvertaken(m.T.Context(), s.from, merged))
	for _, one := range merged {
		refused = append(refused, one.Refused...)
	}
	return refused
}

func heldBy(m *mastertest.Master, id protocol.PublisherID) registry.Publisher {
	m.T.Helper()
	p, err := m.Registry.Publisher(m.T.Context(), id)
	m.Check(err)
	return p
}

func admitKey(m *mastertest.Master, key protocol.PublicKey) error {
	owner, err := m.Registry.Identify(m.T.Context(), key.ID())
	if err != nil {
		return err
	}
	account, err := m.Registry.Account(m.T.Context(), owner)
	if err != nil {
		return err
	}
	return m.Registry.CheckAccount(account)
}

func decidedOn(m *mastertest.Master) func(audit.Outcome, error) {
	return func(_ audit.Outcome, err error) { m.T.Helper(); m.Check(err) }
}

// expectation is what each master's admins have asked of one publisher.
type expectation struct {
	id       protocol.PublisherID
	status   [3]int // an index into severity
	quota    [3]int
	keys     []protocol.PublicKey
	revoked  map[protocol.PublicKey]bool
	name     string
	approver int
}

var severity = []protocol.Status{protocol.Approved, protocol.Suspended, protocol.Revoked}

// act makes one random decision on a master, and notes it if it was accepted.
func (x *expectation) act(random *rand.Rand, at int, m *mastertest.Master) {
	ctx, r := m.T.Context(), m.Registry
	var err error
	var note func()
	switch random.IntN(14) {
	case 0, 1, 2:
		_, err = r.Suspend(ctx, mastertest.Admin, x.id, "", 0)
		note = func() { x.status[at] = 1 }
	case 3, 4, 5, 6:
		_, err = r.Resume(ctx, mastertest.Admin, x.id)
		note = func() { x.status[at] = 0 }
	case 7:
		_, err = r.Revoke(ctx, mastertest.Admin, x.id, "")
		note = func() { x.status[at] = 2 }
	case 8, 9, 10:
		quota := 1 + random.IntN(20)
		_, err = r.SetQuota(ctx, mastertest.Admin, x.id, quota)
		note = func() { x.quota[at] = quota }
	case 11:
		key := protocol.GenerateKey().Public()
		_, err = r.AddKey(ctx, mastertest.Admin, x.id, key)
		note = func() { x.keys = append(x.keys, key) }
	case 12:
		key := x.keys[random.IntN(len(x.keys))]
		_, err = r.RevokeKey(ctx, mastertest.Admin, key.ID(), "")
		note = func() { x.revoked[key] = true }
	default:
		name := fmt.Sprint("Name ", random.IntN(1000))
		_, err = r.Rename(ctx, mastertest.Admin, x.id, name)
		note = func() { x.name = name }
	}
	if protocol.CodeOf(err) == protocol.CodeInternal {
		m.Check(err)
	}
	if err == nil {
		note()
	}
}

func (x *expectation) check(m *mastertest.Master, approver protocol.KeyID) {
	p := heldBy(m, x.id)
	status := severity[slices.Max(x.status[:])]
	quota := slices.Min(slices.DeleteFunc(slices.Clone(x.quota[:]), func(q int) bool { return q == 0 }))
	if got := m.Registry.Standing(p); got.Status != status || got.Quota != quota {
		m.T.Errorf("a publisher is %s with a quota of %d, want %s and %d", got.Status, got.Quota, status, quota)
	}
	if p.Origin == approver && p.Name != x.name {
		m.T.Errorf("a publisher is named %q, want %q", p.Name, x.name)
	}
	for _, key := range x.keys {
		if got := m.Registry.KeyStanding(p, key).Status; got == "" || (got == protocol.Revoked) != x.revoked[key] {
			m.T.Errorf("a key is %q, and revoked is %v", got, x.revoked[key])
		}
	}
}

func TestMastersAgreeWhateverTheOrderRepetitionOrDelayOfAnswers(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, masters := rand.New(rand.NewPCG(seed, 5)), mesh(t, 3)
			type delivery struct {
				peerAnswer
				reader *mastertest.Master
			}
			var sent []delivery
			var cursors [3][3]int64
			fetch := func(from, by int) {
				s := sharedBy(masters[from], cursors[from][by])
				cursors[from][by], sent = s.time-protocol.SharingOverlap, append(sent, delivery{s, masters[by]})
			}
			var expected []*expectation
			for range 150 {
				switch at, step := random.IntN(3), random.IntN(20); {
				case step == 0 || len(expected) == 0:
					o := masters[at].Approved(25)
					x := &expectation{id: o.ID, keys: []protocol.PublicKey{o.Key.Public()},
						revoked: map[protocol.PublicKey]bool{}, approver: at}
					x.name, x.quota[at] = heldBy(masters[at], o.ID).Name, 25
					expected = append(expected, x)
				case step < 9:
					expected[random.IntN(len(expected))].act(random, at, masters[at])
				case step < 13:
					fetch(at, (at+1+random.IntN(2))%3)
				case step < 18 && len(sent) > 0:
					d := sent[random.IntN(len(sent))]
					d.to(d.reader)
				default:
					pause := time.Duration(random.IntN(3)*random.IntN(100)) * time.Second
					for _, m := range masters {
						m.Clock.Advance(pause)
					}
				}
			}
			for from := range masters {
				fetch(from, (from+1)%3)
				fetch(from, (from+2)%3)
			}
			for _, i := range random.Perm(len(sent)) {
				sent[i].to(sent[i].reader)
			}
			for _, x := range expected {
				for _, m := range masters {
					x.check(m, masters[x.approver].Key.ID())
				}
			}
		})
	}
}

func TestAMasterSharesOnlyItsOwnWords(t *testing.T) {
	masters := mesh(t, 2)
	a, b, ctx := masters[0], masters[1], t.Context()
	o := a.Approved(9)
	decidedOn(a)(a.Registry.Suspend(ctx, mastertest.Admin, o.ID, "cheating", 0))
	sharedBy(a, 0).to(b)
	if got := sharedBy(b, 0).records; len(got) != 0 {
		t.Fatalf("with no word of its own, a master shared %+v", got)
	}

	added := protocol.GenerateKey().Public()
	decidedOn(b)(b.Registry.AddKey(ctx, mastertest.Admin, o.ID, added))
	got := sharedBy(b, 0).records[0]
	if got.Status != nil || got.Quota != 0 || got.Origin != a.Key.ID() || len(got.Keys) != 1 ||
		got.Keys[0].PublicKey != added {
		t.Errorf("having only added a key, it shared %+v", got)
	}

	decidedOn(b)(b.Registry.SetQuota(ctx, mastertest.Admin, o.ID, 2))
	got = sharedBy(b, 0).records[0]
	if got.Status != nil || got.QuotaOnly || got.Quota != 2 {
		t.Errorf("having set only a quota, it shared %+v", got)
	}
	sharedBy(b, 0).to(a)
	if word := registry.WordOf(heldBy(a, o.ID).Words, b.Key.ID()); word.Status != "" || word.Quota != 2 {
		t.Errorf("a quota was taken as the word %+v", word)
	}
}

func TestAQuotaAndAKeyAdmitNobodyWhereTheApproverIsNotTrusted(t *testing.T) {
	masters := mesh(t, 3)
	a, b := masters[0], masters[1]
	c := masters[2].Twin("PEERS=https://b.test " + b.Key.String())
	o, added := a.Approved(9), protocol.GenerateKey().Public()
	sharedBy(a, 0).to(b)
	decidedOn(b)(b.Registry.SetQuota(t.Context(), mastertest.Admin, o.ID, 2))
	b.Check(b.Registry.AddKeyBy(t.Context(), o.Key.Public(), o.ID, added))
	sharedBy(b, 0).to(c)
	c.Want(protocol.CodeUnknownKey, admitKey(c, added))
}

func TestALaterQuotaArrivesWhateverStatusThePeerGaveBefore(t *testing.T) {
	for name, test := range map[string]struct {
		status *protocol.Status
		want   protocol.Status
	}{
		"quota_only is the peer's whole word": {new(protocol.Approved), ""},
		"null takes no status back":           {nil, protocol.Approved},
	} {
		t.Run(name, func(t *testing.T) {
			masters := mesh(t, 2)
			a, b := masters[0], masters[1]
			o := a.Approved(7)
			s := sharedBy(a, 0)
			s.to(b)
			record := &s.records[0]
			record.Status, record.QuotaOnly, record.Quota, record.Updated = test.status, test.status != nil, 2,
				record.Updated+1
			s.to(b)
			if word := registry.WordOf(heldBy(b, o.ID).Words, a.Key.ID()); word.Status != test.want || word.Quota != 2 {
				t.Errorf("its word is %+v", word)
			}
		})
	}
}

func TestASuspensionAndAResumeWithinOneSecondBothArrive(t *testing.T) {
	masters := mesh(t, 2)
	a, b := masters[0], masters[1]
	o := a.Approved(0)
	decidedOn(a)(a.Registry.Suspend(t.Context(), mastertest.Admin, o.ID, "", 0))
	suspension := sharedBy(a, 0)
	decidedOn(a)(a.Registry.Resume(t.Context(), mastertest.Admin, o.ID))
	resume := sharedBy(a, suspension.records[0].Updated) // some masters take only a later word

	suspension.to(b)
	b.Want(protocol.CodePublisherSuspended, admitKey(b, o.Key.Public()))
	resume.to(b)
	b.Check(admitKey(b, o.Key.Public()))
}

func TestTwoChangesThatAPeerDatesAlikeEndAtTheLast(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}, {0, 1, 0}} {
		masters := mesh(t, 2)
		o := masters[0].Approved(0)
		during, after := sharedBy(masters[0], 0), sharedBy(masters[0], 0)
		during.records[0].Status = new(protocol.Suspended)
		after.time++
		for _, i := range order {
			[]peerAnswer{during, after}[i].to(masters[1])
		}
		masters[1].Check(admitKey(masters[1], o.Key.Public()))
	}
}

func TestAPeersRecordTakesBackNeitherAKeysRevocationNorAStatusThatItLeavesOut(t *testing.T) {
	masters := mesh(t, 2)
	a, b := masters[0], masters[1]
	o := a.Approved(7)
	later := sharedBy(a, 0)
	decidedOn(a)(a.Registry.RevokeKey(t.Context(), mastertest.Admin, o.Key.Public().ID(), ""))
	sharedBy(a, 0).to(b)

	later.time += 60
	record := &later.records[0]
	record.Status, record.Quota, record.Updated, record.Keys[0].Updated = nil, 0, later.time, later.time
	later.to(b)
	b.Want(protocol.CodeKeyRevoked, admitKey(b, o.Key.Public()))
	if got := b.Registry.Standing(heldBy(b, o.ID)); got.Status != protocol.Approved || got.Quota != 7 {
		t.Errorf("the publisher stands as %+v", got)
	}
}

func TestOnlyThePeerThatAPublisherCameFromRenamesIt(t *testing.T) {
	masters := mesh(t, 3)
	a, b, c := masters[0], masters[1], masters[2]
	o := a.Approved(0)
	first := sharedBy(a, 0)
	first.records[0].Origin = b.Key.ID()
	first.to(c)

	forged := sharedBy(a, 0)
	forged.from, forged.records[0].Name = b.Key.ID(), "Impostor"
	forged.records[0].Updated += 5
	forged.to(c)
	if p := heldBy(c, o.ID); p.Origin != a.Key.ID() || p.Name != heldBy(a, o.ID).Name {
		t.Errorf("the publisher is %q of %s", p.Name, p.Origin)
	}
}

func TestAKeyThatTwoPublishersClaimStaysTheFirstsButIsRevokedByEither(t *testing.T) {
	masters := mesh(t, 2)
	a, b, ctx := masters[0], masters[1], t.Context()
	theirs, ours := a.Approved(0), b.Approved(0)
	key := ours.Key.Public()
	decidedOn(a)(a.Registry.AddKey(ctx, mastertest.Admin, theirs.ID, key))
	decidedOn(a)(a.Registry.Suspend(ctx, mastertest.Admin, theirs.ID, "", 0))

	if refused := sharedBy(a, 0).to(b); len(refused) != 1 || !strings.Contains(refused[0], string(ours.ID)) {
		t.Fatalf("refused %q", refused)
	}
	b.Check(admitKey(b, key))
	b.Want(protocol.CodePublisherSuspended, admitKey(b, theirs.Key.Public()))

	decidedOn(a)(a.Registry.RevokeKey(ctx, mastertest.Admin, key.ID(), ""))
	sharedBy(a, 0).to(b)
	b.Want(protocol.CodeKeyRevoked, admitKey(b, key))
}

// withKeys returns s with so many more keys in its first record.
func (s peerAnswer) withKeys(keys int) peerAnswer {
	for range keys {
		key := protocol.GenerateKey().Public()
		s.records[0].Keys = append(s.records[0].Keys,
			protocol.SharedKey{KeyID: key.ID(), PublicKey: key, Status: protocol.Active, Updated: s.time})
	}
	return s
}

func TestAKeyThatChangedHandsWhileItsRevokerWasDroppedIsRevokedOnceThatIsBack(t *testing.T) {
	for name, give := range map[string]func(to, peer *mastertest.Master, key protocol.SecretKey){
		"approved here": func(to, _ *mastertest.Master, key protocol.SecretKey) {
			_, err := to.Applications.Approve(t.Context(), mastertest.Admin, to.Apply(key, registry.Contact{}).ID, 0)
			to.Check(err)
		},
		"added here": func(to, _ *mastertest.Master, key protocol.SecretKey) {
			decidedOn(to)(to.Registry.AddKey(t.Context(), mastertest.Admin, to.Approved(0).ID, key.Public()))
		},
		"added by another peer": func(to, peer *mastertest.Master, key protocol.SecretKey) {
			decidedOn(peer)(peer.Registry.AddKey(t.Context(), mastertest.Admin, peer.Approved(0).ID, key.Public()))
			sharedBy(peer, 0).to(to)
		},
	} {
		t.Run(name, func(t *testing.T) {
			masters := mesh(t, 3)
			revoker, other, m := masters[0], masters[1], masters[2]
			leaked := revoker.Approved(0).Key
			decidedOn(revoker)(revoker.Registry.RevokeKey(t.Context(), mastertest.Admin, leaked.Public().ID(), ""))
			sharedBy(revoker, 0).to(m)

			distrusting := m.Twin("PEERS=https://other.test " + other.Key.String())
			give(distrusting, other, leaked)
			m.Check(admitKey(distrusting, leaked.Public()))
			m.Want(protocol.CodeKeyRevoked, admitKey(m, leaked.Public()))
		})
	}
}

func TestADroppedPeersKeysKeepNoOtherKeyOut(t *testing.T) {
	masters := mesh(t, 3)
	rogue, other, m := masters[0], masters[1], masters[2]
	o := m.Approved(0)
	sharedBy(m, 0).to(other)
	flood := sharedBy(m, 0).withKeys(registry.MaxKeys)
	flood.from = rogue.Key.ID()
	flood.to(m)

	m = m.Twin("PEERS=https://other.test " + other.Key.String())
	ours, theirs := protocol.GenerateKey().Public(), protocol.GenerateKey().Public()
	m.Check(m.Registry.AddKeyBy(t.Context(), o.Key.Public(), o.ID, ours))
	other.Check(other.Registry.AddKeyBy(t.Context(), o.Key.Public(), o.ID, theirs))
	if refused := sharedBy(other, 0).to(m); len(refused) != 0 || len(heldBy(m, o.ID).Keys) != registry.MaxKeys {
		t.Errorf("refused %q, and the publisher has %d keys", refused, len(heldBy(m, o.ID).Keys))
	}
	for _, key := range []protocol.PublicKey{o.Key.Public(), ours, theirs} {
		m.Check(admitKey(m, key))
	}
}

func TestARecordsKeysAreTakenUpToTheLimitAcrossCommits(t *testing.T) {
	masters := mesh(t, 2)
	o := masters[0].Approved(0)
	s := sharedBy(masters[0], 0).withKeys(registry.MaxKeys)
	if refused := s.to(masters[1]); len(refused) != 1 || len(heldBy(masters[1], o.ID).Keys) != registry.MaxKeys {
		t.Fatalf("refused %q", refused)
	}
	masters[1].Check(admitKey(masters[1], s.records[0].Keys[registry.MaxKeys-1].PublicKey))
}

func TestAPeersWordClosesThePendingApplicationOfItsKey(t *testing.T) {
	for _, test := range []struct {
		name            string
		proven, revoked bool
		status          protocol.Status
		owner           bool
	}{
		{"a proven applicant owns the publisher", true, false, protocol.Approved, true},
		{"an unproven one does not", false, false, protocol.Approved, false},
		{"a revoked key is denied", true, true, protocol.Denied, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			masters := mesh(t, 2, "REQUIRE_PROOF=false")
			a, b, ctx := masters[0], masters[1], t.Context()
			o, contact := a.Approved(0), registry.Contact{DiscordID: "42", DiscordName: "sam"}
			var application applications.Application
			var err error
			if test.proven {
				application = b.Apply(o.Key, contact)
			} else {
				application, err = b.Applications.Apply(ctx, mastertest.Admin,
					applications.Form{Name: "Squatter", Key: o.Key.Public(), Servers: 1, Contact: contact})
				b.Check(err)
			}
			var refusal protocol.Code
			if test.revoked {
				refusal = protocol.CodeKeyRevoked
				decidedOn(a)(a.Registry.RevokeKey(ctx, mastertest.Admin, o.Key.Public().ID(), ""))
			}
			b.Want(protocol.CodePublisherPending, admitKey(b, o.Key.Public()))
			sharedBy(a, 0).to(b)
			b.Want(refusal, admitKey(b, o.Key.Public()))

			application, err = b.Applications.Get(ctx, application.ID)
			applicant, applicantErr := b.Applications.Applicant(ctx, "42")
			b.Check(cmp.Or(err, applicantErr))
			if application.Status != test.status || slices.Contains(applicant.Publishers, o.ID) != test.owner {
				t.Errorf("the application is %s, and its applicant owns %v", application.Status, applicant.Publishers)
			}
		})
	}
}

func TestADecisionDuringAMergeIsNotUndone(t *testing.T) {
	masters := mesh(t, 2)
	a, b := masters[0], masters[1]
	o := a.Approved(0)
	sharedBy(a, 0).to(b)
	decidedOn(a)(a.Registry.SetQuota(t.Context(), mastertest.Admin, o.ID, 2))
	b.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Touches(store.Publisher) }, func() {
		decidedOn(b)(b.Registry.Revoke(t.Context(), mastertest.Admin, o.ID, ""))
	})
	sharedBy(a, 0).to(b)
	if got := b.Registry.Standing(heldBy(b, o.ID)); got.Status != protocol.Revoked || got.Quota != 2 {
		t.Errorf("the publisher stands as %+v", got)
	}
}
