package protocol_test

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/protocol"
)

type additionVectors struct {
	Keys    struct{ Master, Player keyVector }
	Derived struct {
		SmallOrderKeys []string `json:"small_order_keys"`
	}
	Additions struct {
		Link        struct{ Query, Code string }
		PassRequest struct{ Query string } `json:"pass_request"`
		Pass        struct {
			Flags           int
			ID              protocol.DiscordID `json:"discord_id"`
			Name            string             `json:"discord_name"`
			Issued, Expires int64
			Hex             hexBytes
		}
		Netlist struct {
			Ranges          [][2]netip.Addr
			Generated       int64
			Serial          uint64
			Hex             hexBytes
			Signature, ETag string
		}
	}
}

func loadAdditions(t testing.TB) (v additionVectors) {
	data, err := os.ReadFile("../../testdata/vectors.json")
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func verifyQuery(p protocol.Purpose, query string, master protocol.KeyID, now int64) (protocol.PlayerRequest, error) {
	return p.Verify((&url.URL{RawQuery: query}).Query(), master, now)
}

const linkTime, passTime = 1760900100, 1760900200

func TestPlayerRequestsMatchTheVectors(t *testing.T) {
	v := loadAdditions(t)
	player, master := v.Keys.Player.secret(t), v.Keys.Master.KeyID
	link := protocol.ToLink.Sign(player, master, linkTime)
	if link.Query() != v.Additions.Link.Query || link.Code() != v.Additions.Link.Code {
		t.Errorf("the link is %s, with code %s", link.Query(), link.Code())
	}
	if got := protocol.ToGetPass.Sign(player, master, passTime).Query(); got != v.Additions.PassRequest.Query {
		t.Errorf("the request for a pass is %s", got)
	}
	if got, err := verifyQuery(protocol.ToLink, v.Additions.Link.Query, master, linkTime); err != nil || got != link {
		t.Errorf("the link reads as %v, %v", got, err)
	}
}

func TestAPlayerRequestHoldsForOnePurposeMasterAndWindow(t *testing.T) {
	v := loadAdditions(t)
	link, pass, master := v.Additions.Link.Query, v.Additions.PassRequest.Query, v.Keys.Master.KeyID
	const good, bad, clock = "", protocol.CodeBadSignature, protocol.CodeClock
	for name, c := range map[string]struct {
		purpose protocol.Purpose
		query   string
		master  protocol.KeyID
		now     int64
		want    protocol.Code
	}{
		"a link 600 s old":     {protocol.ToLink, link, master, linkTime + 600, good},
		"a link 601 s old":     {protocol.ToLink, link, master, linkTime + 601, clock},
		"a link 601 s ahead":   {protocol.ToLink, link, master, linkTime - 601, clock},
		"a pass 300 s ahead":   {protocol.ToGetPass, pass, master, passTime - 300, good},
		"a pass 301 s old":     {protocol.ToGetPass, pass, master, passTime + 301, clock},
		"an unknown parameter": {protocol.ToGetPass, pass + "&x=1", master, passTime, good},
		"a pass's, to link":    {protocol.ToLink, pass, master, passTime, bad},
		"a link's, for a pass": {protocol.ToGetPass, link, master, linkTime, bad},
		"another master":       {protocol.ToLink, link, v.Keys.Player.KeyID, linkTime, bad},
		"another time": {protocol.ToLink, strings.Replace(link, "ts=1760900100", "ts=1760900101", 1), master,
			linkTime, bad},
		"a leading zero":     {protocol.ToLink, strings.Replace(link, "ts=", "ts=0", 1), master, linkTime, bad},
		"a time given twice": {protocol.ToLink, link + "&ts=1760900100", master, linkTime, bad},
		"a short signature":  {protocol.ToLink, link[:len(link)-2], master, linkTime, bad},
		"no query":           {protocol.ToLink, "", master, linkTime, bad},
	} {
		if _, err := verifyQuery(c.purpose, c.query, c.master, c.now); protocol.CodeOf(err) != c.want {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAPlayerKeyOfSmallOrderIsRefused(t *testing.T) {
	v := loadAdditions(t)
	// Under the identity key, this signature verifies for any message.
	forged := "01" + strings.Repeat("0", 126)
	for _, key := range v.Derived.SmallOrderKeys {
		_, err := verifyQuery(protocol.ToGetPass, "key="+key+"&ts=1760900200&sig="+forged, v.Keys.Master.KeyID, passTime)
		if protocol.CodeOf(err) != protocol.CodeBadSignature || !strings.Contains(err.Error(), "not a usable") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestAPassMatchesTheVector(t *testing.T) {
	v := loadAdditions(t)
	master, want := v.Keys.Master.secret(t), v.Additions.Pass
	pass := protocol.Pass{Player: v.Keys.Player.secret(t).Public(), Account: want.ID, Name: want.Name,
		InGuild: want.Flags == 1, Issued: want.Issued, Expires: want.Expires}
	if got := pass.Sign(master); !bytes.Equal(got, want.Hex) {
		t.Errorf("got %x", got)
	}
	if got, err := protocol.VerifyPass(master.Public(), want.Hex); err != nil || got != pass {
		t.Errorf("it reads as %+v, %v", got, err)
	}
	for i := range want.Hex {
		altered := bytes.Clone(want.Hex)
		altered[i] ^= 1
		if _, err := protocol.VerifyPass(master.Public(), altered); err == nil {
			t.Errorf("a pass with byte %d altered verifies", i)
		}
	}
}

func TestAPassCarriesANameAs32BytesOfPrintableASCII(t *testing.T) {
	master := protocol.GenerateKey()
	for name, want := range map[string]string{"né\x00l\n": "n???l?", strings.Repeat("n", 40): strings.Repeat("n", 32)} {
		got, err := protocol.VerifyPass(master.Public(), protocol.Pass{Name: name}.Sign(master))
		if err != nil || got.Name != want {
			t.Errorf("%q became %q, %v", name, got.Name, err)
		}
	}
}

func TestAnAccountsAgeIsInItsID(t *testing.T) {
	got := protocol.DiscordID(175928847299117063).Created().UTC().Format(time.RFC3339Nano)
	if got != "2016-04-30T11:18:25.796Z" {
		t.Errorf("got %s", got)
	}
}

func TestANetlistMatchesTheVector(t *testing.T) {
	v := loadAdditions(t)
	want := v.Additions.Netlist
	list := protocol.Netlist{Built: want.Generated, Serial: want.Serial}
	for _, ends := range want.Ranges {
		first, _ := protocol.IPv4Of(ends[0])
		last, _ := protocol.IPv4Of(ends[1])
		list.Ranges = append(list.Ranges, protocol.Range{First: first, Last: last})
	}
	body := list.Bytes()
	if !bytes.Equal(body, want.Hex) || protocol.SignBody(v.Keys.Master.secret(t), body) != want.Signature ||
		protocol.ETag(body) != want.ETag {
		t.Errorf("got %x, with ETag %s", body, protocol.ETag(body))
	}
	if got, err := protocol.ParseNetlist(want.Hex); err != nil || !cmp.Equal(got, list) {
		t.Errorf("it reads as %v, %v", got, err)
	}
}

func TestANetlistThatAGameServerWouldRefuseIsRefused(t *testing.T) {
	body := func(ranges ...protocol.Range) []byte { return protocol.Netlist{Ranges: ranges}.Bytes() }
	one := body(protocol.Range{First: 1, Last: 5})
	for name, bad := range map[string][]byte{
		"adjacent":        body(protocol.Range{First: 1, Last: 5}, protocol.Range{First: 6, Last: 9}),
		"past the end":    body(protocol.Range{First: 1, Last: 1<<32 - 1}, protocol.Range{First: 6, Last: 9}),
		"backwards":       body(protocol.Range{First: 5, Last: 1}),
		"short":           one[:len(one)-1],
		"long":            append(bytes.Clone(one), 0),
		"only a magic":    one[:12],
		"a reserved byte": bytes.Replace(one, []byte{1, 0, 0, 0}, []byte{1, 0, 0, 1}, 1),
	} {
		if _, err := protocol.ParseNetlist(bad); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func FuzzParseNetlist(f *testing.F) {
	f.Add([]byte(loadAdditions(f).Additions.Netlist.Hex))
	f.Fuzz(func(t *testing.T, body []byte) {
		if list, err := protocol.ParseNetlist(body); err == nil && !bytes.Equal(list.Bytes(), body) {
			t.Errorf("%x reads as %v", body, list)
		}
	})
}

func FuzzVerifyPass(f *testing.F) {
	v := loadAdditions(f)
	master := v.Keys.Master.secret(f)
	f.Add([]byte(v.Additions.Pass.Hex))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := protocol.VerifyPass(master.Public(), data); (err == nil) != bytes.Equal(data, v.Additions.Pass.Hex) {
			t.Errorf("%x: %v", data, err)
		}
	})
}

func FuzzPlayerRequest(f *testing.F) {
	v := loadAdditions(f)
	f.Add(v.Additions.Link.Query)
	f.Add("key=&ts=-1&sig=%zz")
	f.Fuzz(func(t *testing.T, query string) {
		r, err := verifyQuery(protocol.ToLink, query, v.Keys.Master.KeyID, linkTime)
		if err == nil && r.Query() != v.Additions.Link.Query {
			t.Errorf("%q verifies", query)
		}
	})
}
