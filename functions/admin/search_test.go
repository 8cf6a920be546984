package admin

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

func addPublishers(f *fixture, count int) {
	for i := range count {
		id := protocol.PublisherID(fmt.Sprintf("p_%05d", i))
		put(f, registry.PublisherKey(id), registry.Publisher{
			ID: id, Name: fmt.Sprintf("%s & co %05d", []string{"Even", "Odd"}[i%2], i),
		})
	}
}

func TestPagesKeepTheirSearchAndHoldFiftyRows(t *testing.T) {
	f := start(t)
	addPublishers(f, 240)
	b := f.signIn(alex)
	page := b.Open(publishersPath+"?show=untrusted&q=odd+%26").Want(http.StatusOK, "1 to 50 of 120")
	if page.Rows() != 50 {
		t.Errorf("a page has %d rows", page.Rows())
	}
	page.Follow("Next").Follow("Next").Want(http.StatusOK, "101 to 120 of 120", "Odd & co 00239").Lacks("Even", "Next").
		Follow("Previous").Want(http.StatusOK, "51 to 100 of 120")
	b.Open(publishersPath+"?page=9223372036854775807").Want(http.StatusOK, "201 to 240 of 240")
	b.Open(publishersPath+"?q=nobody").Want(http.StatusOK, "Nothing matches").Follow("Show them all").
		Want(http.StatusOK, "1 to 50 of 240")
}

func TestASearchReadsOneBatchAndOffersTheNext(t *testing.T) {
	f := start(t)
	addPublishers(f, registry.PageSize+1)
	b := f.signIn(alex)
	b.Open(publishersPath).Want(http.StatusOK, "of 2,000")
	b.Open(publishersPath+"?q=co+02000").Lacks("p_02000").Follow("Search the next batch").
		Want(http.StatusOK, "p_02000").Lacks("next batch")
}

func TestTheTrailIsPagedSearchableAndNamesThePerson(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	_, err := f.Registry.Suspend(t.Context(), sam, o.ID, "Long ago", 0)
	f.Check(err)
	for i := range audit.Reach {
		_, err := f.Registry.SetQuota(t.Context(), alex, o.ID, 1+i%2)
		f.Check(err)
	}
	b := f.signIn(alex)
	if older := b.Open(auditPath).Want(http.StatusOK, "sign in").Follow("Older").Lacks("sign in"); older.Rows() != 50 {
		t.Errorf("the second page has %d rows", older.Rows())
	}
	b.Open(auditPath+"?q=SAM").Want(http.StatusOK, "Older entries may match too").Lacks("Nothing matches").
		Follow("Older").Want(http.StatusOK, string(o.ID)+" sam (Discord) Long ago").Lacks("Older").
		Follow(string(o.ID)).Want(http.StatusOK, "Each master's decision")
}

func TestABadQueryIsRefusedWithItsCause(t *testing.T) {
	b := start(t).signIn(alex)
	for query, cause := range map[string]string{
		"page=0": "page number", "page=two": "page number", "show=odd": `no filter "odd"`, "q=%ff": "100 characters",
		"q=" + strings.Repeat("x", 101): "100 characters", "from=%00": `"from"`,
		"from=" + strings.Repeat("x", 65): `"from"`,
	} {
		for _, path := range []string{applicationsPath, publishersPath, serversPath, disputesPath, auditPath} {
			b.Open(path+"?"+query).Want(http.StatusBadRequest, cause)
		}
	}
}

func FuzzASearchSurvivesItsOwnLink(f *testing.F) {
	for _, seed := range []string{"", "q=a+%26+b&show=odd&page=2&from=p_1", "page=-1", "q=%ff", "q=+x+&page=99999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		first, err := parseSearch(query, "odd")
		if err != nil {
			return
		}
		if l := paginate(first, make([]int, 120)); len(l.Rows) == 0 || len(l.Rows) > pageSize {
			t.Errorf("%q has a page of %d rows", text, len(l.Rows))
		}
		query, _ = url.ParseQuery(strings.TrimPrefix(first.link(), "?"))
		if second, err := parseSearch(query, "odd"); err != nil || second != first {
			t.Errorf("%+v came back as %+v (%v)", first, second, err)
		}
	})
}

func BenchmarkPagesWith512Servers(b *testing.B) {
	f := start(b, "PUBLISH_RATE=100000")
	for range 64 {
		o := f.Approved(8)
		for i := range 8 {
			_, err := o.Game(protocol.Instance(fmt.Sprint("game", i))).Publish(b.Context())
			f.Check(err)
		}
	}
	f.Probe(true)
	admin := f.signIn(alex)
	for _, path := range []string{home, serversPath, publishersPath, auditPath} {
		b.Run(strings.TrimPrefix(path, "/"), func(b *testing.B) {
			for b.Loop() {
				if page := admin.Open(path); page.StatusCode != http.StatusOK {
					b.Fatal(page.Status)
				}
				f.Spy.Drain()
			}
		})
	}
}
