package netlist_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

type fixture struct {
	*mastertest.Master
	sources *netlisttest.Sources
}

func newFixture(t testing.TB, settings ...string) fixture {
	sources := netlisttest.New(t)
	return fixture{mastertest.New(t, append(sources.Settings(), settings...)...), sources}
}

// runAfter moves the clock, and runs the job.
func (f fixture) runAfter(d time.Duration) netlist.Status {
	f.T.Helper()
	f.Clock.Advance(d)
	f.Check(f.Netlist().Run(f.T.Context(), false))
	return f.status()
}

func (f fixture) status() netlist.Status {
	f.T.Helper()
	status, err := f.Netlist().Status(f.T.Context())
	f.Check(err)
	return status
}

func (f fixture) published() protocol.Netlist {
	f.T.Helper()
	list, _, err := f.Netlist().Published(f.T.Context())
	f.Check(err)
	return list
}

func (f fixture) wantListed(want string) {
	f.T.Helper()
	if got := netlisttest.Format(f.published()); got != want {
		f.T.Fatalf("the netlist is %.200q, want %q\n%s", got, want, f.Logged)
	}
}

const day = 24 * time.Hour

func TestSourcesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	f := newFixture(t)
	f.sources.Set(netlisttest.Systems, "\ufeff# hosts\r\n\r\n  as64500\t# Soci\xe9t\xe9 <b>\r\n64999 unmarked words\r\n")
	f.sources.Set(netlisttest.Table, netlisttest.Gzip("# table\r\n1.0.0.0\t1.0.0.255\t13335\tUS\tA #1; B\r\n\r\n"+
		"2606:4700::\t2606:4700::ffff\t13335\tUS\tV6\r\n5.0.0.0\t5.0.255.255\tAS64500"))
	f.sources.Set(netlisttest.List,
		"; ranges\r\n2001:DB8::/32\r\n2a00::/12\r\n45.0.0.0/13 ; first half\r\n\t45.8.0.0 - 45.15.255.255 \r\n")
	f.sources.Set(netlisttest.Tor, "::1\n185.220.101.7\n185.220.101.7")
	for _, s := range f.runAfter(0).Sources {
		if s.Failure != "" || s.Skipped != 0 {
			t.Errorf("%+v", s)
		}
	}
	f.wantListed(netlisttest.Listed)
}

func TestAFewBadLinesAreSkippedAndCounted(t *testing.T) {
	f := newFixture(t)
	f.sources.Set(netlisttest.List, "45.0.0.0/13\n45.8.0.0/13\n46.0.0/8\n")
	s := f.runAfter(0).Sources[2]
	if s.Skipped != 1 || s.Entries != 2 || !strings.Contains(f.Logged.String(), "can't be read") {
		t.Errorf("%+v\n%s", s, f.Logged)
	}
	f.wantListed(netlisttest.Listed)
}

func body(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// raw answers with exactly these bytes, and hangs up.
func raw(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		_, _ = io.WriteString(conn, answer)
		conn.Close()
	}
}

func TestAFailingSourceKeepsItsLastGoodCopy(t *testing.T) {
	// Read as it is, this would list a quarter of all addresses.
	const cut = "45.0.0.0/12\n46.0.0.0/2"
	packed := netlisttest.Gzip(netlisttest.Scattered(46<<24, 1000))
	bomb := func(line string) string { // gzip members may follow each other
		return strings.Repeat(netlisttest.Gzip(strings.Repeat(line, 1<<20/len(line))), 1000)
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"down":                {raw(""), "EOF"},
		"gone":                {http.NotFound, "HTTP 404"},
		"short of its length": {raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n" + cut), "cut off"},
		"short of a last chunk": {raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n16\r\n" + cut + "\r\n"),
			"cut off"},
		"cut, with no length":  {raw("HTTP/1.0 200 OK\r\n\r\n" + cut), "cut off"},
		"half a gzip":          {body(packed[:len(packed)/2]), "cut off"},
		"a wrong checksum":     {body(packed[:len(packed)-8] + "12345678"), "checksum"},
		"HTML":                 {body("\n<!DOCTYPE html>\n<pre>\n46.0.0.1\n46.0.0.3\n46.0.0.5\n</pre>"), "web page"},
		"other text":           {body("Too many requests\nfrom\n46.0.0.1\n"), "from line 1 on"},
		"empty":                {body(""), "empty"},
		"only comments":        {body("# nothing today\n\n"), "empty"},
		"a bomb of zeros":      {body(bomb("\x00")), "a line of over"},
		"a bomb of line feeds": {body(bomb("\n")), "over 2000000 lines"},
		"a bomb of comments":   {body(bomb(strings.Repeat("#", 8000) + "\n")), "over 128 MB"},
		"a redirect to itself": {http.RedirectHandler(netlisttest.List, http.StatusFound).ServeHTTP, "too many"},
		"a redirect off HTTP":  {http.RedirectHandler("ftp://127.0.0.1/list", http.StatusFound).ServeHTTP, "not HTTPS"},
		"a bomb as an encoding": {func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			body(bomb("\x00"))(w, r)
		}, "a line of over"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			before := f.runAfter(0)
			f.sources.Handle(netlisttest.List, c.handler)
			f.sources.Set(netlisttest.Tor, "185.220.101.9\n")
			s := f.runAfter(day).Sources[2]
			if !strings.Contains(s.Failure, c.want) || s.Fetched != before.Sources[2].Fetched {
				t.Errorf("got %+v, want a failure with %q", s, c.want)
			}
			f.wantListed("1.0.0.0/24 5.0.0.0/16 45.0.0.0/12 185.220.101.9")
		})
	}
}

func TestASourceWithNoLengthIsTakenIfItEndsALine(t *testing.T) {
	f := newFixture(t)
	f.sources.Handle(netlisttest.List, raw("HTTP/1.0 200 OK\r\n\r\n45.0.0.0/12\n"))
	f.runAfter(0)
	f.wantListed(netlisttest.Listed)
}

func TestEachSourceIsFetchedAtItsOwnIntervalAndAFailedOneAtEveryRun(t *testing.T) {
	f := newFixture(t)
	f.sources.Handle(netlisttest.Systems, nil)
	f.runAfter(0)
	for range 24 {
		f.runAfter(time.Hour - time.Second)
	}
	for path, want := range map[string]int{
		netlisttest.Tor: 25, netlisttest.Systems: 25, netlisttest.List: 2, netlisttest.Table: 2,
	} {
		if got := f.sources.Fetches(path); got != want {
			t.Errorf("%s was fetched %d times, want %d", path, got, want)
		}
	}
}

func TestARunUnderAClockThatIsAheadDelaysNoLaterFetch(t *testing.T) {
	f := newFixture(t)
	f.runAfter(100 * day)
	f.sources.Set(netlisttest.Tor, "185.220.101.9\n")
	f.runAfter(-100 * day)
	f.wantListed(strings.Replace(netlisttest.Listed, "101.7", "101.9", 1))
}

func TestASourceIsATroubleOnceItHasFailedForDaysOrNeverWorked(t *testing.T) {
	f := newFixture(t)
	want := func(d time.Duration, text string) {
		t.Helper()
		status := f.runAfter(d)
		if got := strings.Join(status.Troubles(f.Now()), "\n"); !strings.Contains(got, text) || text == "" && got != "" {
			t.Errorf("got %q, want %q", got, text)
		}
	}
	f.sources.Handle(netlisttest.Tor, nil)
	want(0, "never been fetched")
	f.sources.Set(netlisttest.Tor, "185.220.101.7\n")
	want(time.Hour, "")
	f.sources.Handle(netlisttest.Tor, nil)
	want(time.Hour, "")
	want(2*day, "")
	want(day, "failing for days")
	f.wantListed(netlisttest.Listed)
}

func TestWithNoSourceOfAddressesFetchedNothingIsPublished(t *testing.T) {
	f := newFixture(t)
	outcome := f.rule(netlist.Block, "9.9.9.9")
	if !strings.Contains(outcome.Warning, "nothing is built") || f.status().Troubles(f.Now()) != nil {
		t.Errorf("before any fetch, got %+v and %v", outcome, f.status().Troubles(f.Now()))
	}
	for _, path := range []string{netlisttest.Table, netlisttest.List, netlisttest.Tor} {
		f.sources.Handle(path, nil)
	}
	if status := f.runAfter(0); status.Current.Exists() || status.Sources[0].Fetched == 0 {
		t.Errorf("with only the systems, got %+v", status)
	}
	f.sources.Set(netlisttest.Tor, "185.220.101.7\n")
	f.runAfter(time.Hour)
	f.wantListed("9.9.9.9 185.220.101.7")
}

func TestAfterAWipeAnAllowedSystemIsNotListedWhileTheTableIsMissing(t *testing.T) {
	f := newFixture(t)
	f.sources.Set(netlisttest.Table, "45.1.0.0\t45.1.255.255\t64502\n")
	f.rule(netlist.Allow, "AS64502")
	f.runAfter(0)
	const allowed = "45.0.0.0/16 45.2.0.0-45.15.255.255 185.220.101.7"
	f.wantListed(allowed)

	f.Memory.Wipe(store.Live)
	f.sources.Handle(netlisttest.Table, nil)
	status := f.runAfter(time.Hour)
	troubles := strings.Join(status.Troubles(f.Now()), "\n")
	if status.Current.Exists() || !strings.Contains(troubles, "networks that you allow") {
		t.Errorf("got %+v, and %q", status.Current, troubles)
	}
	f.sources.Set(netlisttest.Table, "45.1.0.0\t45.1.255.255\t64502\n")
	f.runAfter(time.Hour)
	f.wantListed(allowed)
}

func TestATokenInASourcesURLIsNeitherShownNorLoggedNorStored(t *testing.T) {
	sources := netlisttest.New(t)
	sources.Handle(netlisttest.Tor, raw(""))
	private := strings.Replace(sources.URL, "//", "//hunter2:hunter2@", 1) + netlisttest.Tor + "?token=hunter2"
	f := fixture{mastertest.New(t, append(sources.Settings(), "NETLIST_TOR_URL="+private)...), sources}
	s := f.runAfter(0).Sources[3]
	if s.Failure == "" || s.Name != sources.URL+netlisttest.Tor || f.Holds("hunter2") ||
		strings.Contains(f.Logged.String(), "hunter2") {
		t.Errorf("%+v\n%s", s, f.Logged)
	}
}

func TestAClearedSourceLeavesTheListAndTheStore(t *testing.T) {
	f := newFixture(t)
	copyID := f.runAfter(0).Sources[3].Content.ID
	f.Master = f.Twin(append(f.sources.Settings(), "NETLIST_TOR_URL=")...)
	if status := f.runAfter(time.Hour); len(status.Sources) != 3 || f.Holds(copyID) {
		t.Errorf("got %+v", status.Sources)
	}
	f.wantListed("1.0.0.0/24 5.0.0.0/16 45.0.0.0/12")
}
