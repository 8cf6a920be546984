package protocol_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/protocol"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

type keyVector struct {
	Seed      string
	PublicKey string         `json:"public_key"`
	KeyID     protocol.KeyID `json:"key_id"`
}

func (k keyVector) secret(t testing.TB) protocol.SecretKey {
	key, err := protocol.ParseKeyFile(k.Seed)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

type coreVectors struct {
	Keys      struct{ Publisher, Master, Host, Player keyVector }
	Published struct {
		ServerID struct {
			Instance protocol.Instance
			ID       protocol.ServerID
		} `json:"server_id"`
		Me struct {
			Method, Path, Authorization string
			TS                          int64
			Nonce                       hexBytes
			SignedString                string `json:"signed_string"`
		} `json:"me_request"`
		Probe   struct{ Nonce, Packet, Answer hexBytes }
		Listing struct {
			Hex, Token            hexBytes
			NetworkVersion        uint16 `json:"network_version"`
			Flags                 protocol.ListingFlags
			Sequence, Time        uint32
			Players, Engine, Kind uint8
			MaxPlayers            uint8 `json:"max_players"`
			Name, Map, Gametype   string
		}
		List struct{ Body, Signature, ETag string }
	}
	Derived struct {
		Listings []struct {
			What, Name string
			Valid      bool
			Hex        hexBytes
			Flags      protocol.ListingFlags
			Kind       uint8
		}
		SmallOrderKeys []hexBytes `json:"small_order_keys"`
		Proof          struct {
			Nonce  string
			Hex    string `json:"signature_hex"`
			Base64 string `json:"signature_base64"`
		} `json:"proof_of_key"`
	}
}

func loadCoreVectors(t testing.TB) (v coreVectors) {
	data, err := os.ReadFile("../../testdata/vectors.json")
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil || len(v.Derived.Listings) == 0 || len(v.Derived.SmallOrderKeys) == 0 {
		t.Fatalf("reading the vectors: %v", err)
	}
	return v
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestVectorsOfKeysAndIDs(t *testing.T) {
	v := loadCoreVectors(t)
	for _, k := range []keyVector{v.Keys.Publisher, v.Keys.Master, v.Keys.Host, v.Keys.Player} {
		public := k.secret(t).Public()
		wantEqual(t, "public key", public.String(), k.PublicKey)
		wantEqual(t, "key id", public.ID(), k.KeyID)
		if parsed, err := protocol.ParsePublicKey(k.PublicKey); err != nil || parsed != public {
			t.Errorf("ParsePublicKey(%s) = %s, %v", k.PublicKey, parsed, err)
		}
	}
	wantEqual(t, "server id",
		protocol.NewServerID(v.Keys.Publisher.KeyID, v.Published.ServerID.Instance), v.Published.ServerID.ID)
}

func TestVectorOfASignedRequest(t *testing.T) {
	v := loadCoreVectors(t)
	me, key := v.Published.Me, v.Keys.Publisher.secret(t)
	request := protocol.Request{Master: v.Keys.Master.KeyID, Method: me.Method, Path: me.Path}
	wantEqual(t, "signed string", string(request.SignedString(me.TS, protocol.Nonce(me.Nonce))), me.SignedString)
	wantEqual(t, "header", request.Sign(key, me.TS, protocol.Nonce(me.Nonce)).String(), me.Authorization)

	header, err := protocol.ParseAuthorization(me.Authorization)
	if err != nil || request.Verify(key.Public(), header) != nil {
		t.Fatalf("the vector's header doesn't verify: %v", err)
	}
	request.Master = v.Keys.Host.KeyID
	wantEqual(t, "at another master", protocol.CodeOf(request.Verify(key.Public(), header)), protocol.CodeBadSignature)
}

func TestVectorOfAProbe(t *testing.T) {
	v := loadCoreVectors(t)
	want, key := v.Published.Probe, v.Keys.Publisher.secret(t)
	probe := protocol.Probe{Master: v.Keys.Master.KeyID, Nonce: protocol.Nonce(want.Nonce)}
	wantEqual(t, "probe", probe.Packet(), want.Packet)
	wantEqual(t, "answer", probe.Answer(key).Packet(), want.Answer)
	if parsed, ok := protocol.ParseProbe(want.Packet); !ok || parsed != probe {
		t.Errorf("ParseProbe = %+v, %t", parsed, ok)
	}
	answer, ok := protocol.ParseProbeAnswer(want.Answer)
	if !ok || answer.Probe != probe || !answer.SignedBy(key.Public()) || answer.SignedBy(v.Keys.Host.secret(t).Public()) {
		t.Errorf("ParseProbeAnswer = %+v, %t", answer, ok)
	}
}

func TestVectorsOfListings(t *testing.T) {
	v := loadCoreVectors(t)
	l, host := v.Published.Listing, v.Keys.Host.secret(t)
	want := protocol.Listing{
		NetworkVersion: l.NetworkVersion, Flags: l.Flags, Sequence: l.Sequence, Time: l.Time, HostKey: host.Public(),
		Token: l.Token, Players: l.Players, MaxPlayers: l.MaxPlayers, Engine: l.Engine,
		Name: l.Name, Map: l.Map, Gametype: l.Gametype, Kind: l.Kind,
	}
	got, err := protocol.VerifyListing(l.Hex)
	wantEqual(t, "error", err, nil)
	wantEqual(t, "listing", got, want)
	wantEqual(t, "bytes", want.Sign(host), l.Hex)

	for _, d := range v.Derived.Listings {
		got, err := protocol.VerifyListing(d.Hex)
		if (err == nil) != d.Valid || got.Name != d.Name || got.Flags != d.Flags || got.Kind != d.Kind {
			t.Errorf("%s: %+v, %v", d.What, got, err)
		}
	}
}

func TestOnlyAnOpenGameWithoutAPasswordHasAJoinLink(t *testing.T) {
	l, err := protocol.VerifyListing(loadCoreVectors(t).Published.Listing.Hex)
	wantEqual(t, "error", err, nil)
	wantEqual(t, "link", l.JoinLink(), "halo://join/53b9b9fb0818ee833e1becf4de759873a0a1a2a3a4a5a6a7a8a9aaabacadaeaf")
	for _, flag := range []protocol.ListingFlags{protocol.FlagPassword, protocol.FlagClosed} {
		l.Flags = flag
		wantEqual(t, "link", l.JoinLink(), "")
	}
}

func TestVectorOfASignedList(t *testing.T) {
	v := loadCoreVectors(t)
	want, key := v.Published.List, v.Keys.Master.secret(t)
	body, err := protocol.Marshal(protocol.List{
		Envelope: protocol.Envelope{Protocol: 1,
			Master: protocol.MasterInfo{Name: "OpenCE Master 1", KeyID: key.Public().ID(), Time: 1760900000}},
		Servers: []protocol.Entry{},
	})
	wantEqual(t, "error", err, nil)
	wantEqual(t, "body", string(body), want.Body)
	wantEqual(t, "signature", protocol.SignBody(key, body), want.Signature)
	wantEqual(t, "ETag", protocol.ETag(body), want.ETag)

	id := string(key.Public().ID())
	wantEqual(t, "verification", protocol.VerifyBody(key.Public(), body, want.Signature, id), nil)
	for what, err := range map[string]error{
		"a changed body":   protocol.VerifyBody(key.Public(), append(body, ' '), want.Signature, id),
		"no Signature":     protocol.VerifyBody(key.Public(), body, "", id),
		"no Signature-Key": protocol.VerifyBody(key.Public(), body, want.Signature, ""),
	} {
		if err == nil {
			t.Errorf("%s passes", what)
		}
	}
}

func TestVectorsOfSmallOrderKeysAreRefused(t *testing.T) {
	v := loadCoreVectors(t)
	for _, raw := range v.Derived.SmallOrderKeys {
		if _, err := protocol.ParsePublicKey(protocol.PublicKey(raw).String()); err == nil {
			t.Errorf("%x is taken as a key", raw)
		}
	}
	// With the identity as its key, this signature verifies for any listing.
	forged := bytes.Clone(v.Published.Listing.Hex)
	identity := [32]byte{1}
	copy(forged[14:], identity[:])
	copy(forged[len(forged)-64:], append(identity[:], make([]byte, 32)...))
	if !protocol.PublicKey(identity).Verify([]byte("anything"), forged[len(forged)-64:]) {
		t.Fatal("the forgery is not one")
	}
	_, err := protocol.VerifyListing(forged)
	wantEqual(t, "a forged listing", protocol.CodeOf(err), protocol.CodeListing)
}

func TestVectorOfAProofOfKey(t *testing.T) {
	v := loadCoreVectors(t)
	for _, text := range []string{v.Derived.Proof.Hex, v.Derived.Proof.Base64} {
		signature, _ := protocol.ParseProof(text)
		wantEqual(t, "signature", signature, v.Keys.Publisher.secret(t).Sign([]byte(v.Derived.Proof.Nonce)))
	}
}
