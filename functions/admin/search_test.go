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
		put(f, registry.PublisherKey(id), registry.Publisher{ID: id, Name: fmt.Sprintf("%s & co %05d", []string{"Even", "Odd"}[i%2], i)})
	}
}

func TestPagesKeepTheirSearchAndHoldFiftyRows(t *testing.T) {
	f := start(t)
	addPublishers(f, 240)
	b := f.signIn(alex)
	page := b.open(publishersPath+"?show=untrusted&q=odd+%26").want(http.StatusOK, "1 to 50 of 120")
	if page.rows() != 50 {
		t.Errorf("a page has %d rows", page.rows())
	}
	page.follow("Next").follow("Next").want(http.StatusOK, "101 to 120 of 120", "Odd & co 00239").lacks("Even", "Next").
		follow("Previous").want(http.StatusOK, "51 to 100 of 120")
	b.open(publishersPath+"?page=9223372036854775807").want(http.StatusOK, "201 to 240 of 240")
	b.open(publishersPath+"?q=nobody").want(http.StatusOK, "Nothing matches").follow("Show them all").want(http.StatusOK, "1 to 50 of 240")
}

func TestASearchReadsOneBatchAndOffersTheNext(t *testing.T) {
	f := start(t)
	addPublishers(f, registry.BatchSize+1)
	b := f.signIn(alex)
	b.open(publishersPath).want(http.StatusOK, "of 2,000")
	b.open(publishersPath+"?q=co+02000").lacks("p_02000").follow("Search the next batch").want(http.StatusOK, "p_02000").lacks("next batch")
}

func TestTheTrailIsPagedSearchableAndNamesThePerson(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	_, err := f.Registry.Suspend(t.Context(), sam, o.ID, "Long ago")
	f.Check(err)
	for i := range audit.Reach {
		_, err := f.Registry.SetQuota(t.Context(), alex, o.ID, 1+i%2)
		f.Check(err)
	}
	b := f.signIn(alex)
	if older := b.open(auditPath).want(http.StatusOK, "sign in").follow("Older").lacks("sign in"); older.rows() != 50 {
		t.Errorf("the second page has %d rows", older.rows())
	}
	b.open(auditPath+"?q=SAM").want(http.StatusOK, "Older entries may match too").lacks("Nothing matches").
		follow("Older").want(http.StatusOK, "suspend "+string(o.ID)+" sam (Discord) Long ago").lacks("Older").
		follow(string(o.ID)).want(http.StatusOK, "Each master's word")
}

func TestABadQueryIsRefusedWithItsCause(t *testing.T) {
	b := start(t).signIn(alex)
	for query, cause := range map[string]string{
		"page=0": "page number", "page=two": "page number", "show=odd": `no filter "odd"`, "q=%ff": "100 characters",
		"q=" + strings.Repeat("x", 101): "100 characters", "from=%00": `"from"`, "from=" + strings.Repeat("x", 65): `"from"`,
	} {
		for _, path := range []string{applicationsPath, publishersPath, serversPath, disputesPath, auditPath} {
			b.open(path+"?"+query).want(http.StatusBadRequest, cause)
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
	tab := f.signIn(alex)
	for _, path := range []string{home, serversPath, publishersPath, auditPath} {
		b.Run(strings.TrimPrefix(path, "/"), func(b *testing.B) {
			for b.Loop() {
				if page := tab.open(path); page.StatusCode != http.StatusOK {
					b.Fatal(page.Status)
				}
				f.Spy.Drain()
			}
		})
	}
}
