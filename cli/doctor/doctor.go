// Package doctor checks a running master from outside: what the game relies on,
// and what a CDN or a proxy in front of the master may break.
//
// It is harmless. It sends about twenty requests, and signs them with a new
// key, which the master refuses before it stores anything.
package doctor

import (
	"context"
	"crypto/tls"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Status is how a check ended.
type Status string

// The statuses. Only Failed means that the master is broken.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Result is what one check found.
type Result struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func pass(format string, args ...any) Result {
	return Result{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func skip(format string, args ...any) Result {
	return Result{Status: Skipped, Detail: fmt.Sprintf(format, args...)}
}

func warn(fix, format string, args ...any) Result {
	return Result{Status: Warning, Detail: fmt.Sprintf(format, args...), Fix: fix}
}

func fail(fix, format string, args ...any) Result {
	return Result{Status: Failed, Detail: fmt.Sprintf(format, args...), Fix: fix}
}

// Doctor checks one master.
type Doctor struct {
	Master protocol.Master
	// PlainURL is where the master would take plain HTTP, or "" if that is not known.
	PlainURL string
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	Lookup   func(ctx context.Context, network, host string) ([]netip.Addr, error)
	TLS      *tls.Config
	Now      func() time.Time
}

// New returns a doctor that uses this machine's network, with no proxy.
func New(master protocol.Master) *Doctor {
	d := &Doctor{
		Master: master, Dial: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		Lookup: net.DefaultResolver.LookupNetIP, TLS: new(tls.Config), Now: time.Now,
	}
	if u := parseBase(master.URL); u.Scheme == "http" {
		d.PlainURL = master.URL
	} else if u.Port() == "" {
		u.Scheme = "http"
		d.PlainURL = u.String()
	}
	return d
}

// parseBase returns a URL that protocol.ParseBaseURL has passed.
func parseBase(base string) *url.URL {
	if u, err := url.Parse(base); err == nil {
		return u
	}
	return new(url.URL)
}

type checkFunc func(*checker, context.Context) Result

var checks = []struct {
	name string
	run  checkFunc
}{
	{"ipv6", (*checker).ipv6},
	{"list", (*checker).list},
	{"certificate", (*checker).certificate},
	{"signature", needsList((*checker).signature)},
	{"freshness", needsList((*checker).freshness)},
	{"headers", needsList((*checker).headers)},
	{"not-modified", needsList((*checker).notModified)},
	{"gzip", needsList((*checker).gzip)},
	{"filters", (*checker).filters},
	{"game-request", needsList((*checker).gameRequest)},
	{"header-size", (*checker).headerSize},
	{"authorization", (*checker).authorization},
	{"publish", (*checker).publish},
	{"tls-required", (*checker).tlsRequired},
	{"forged-address", (*checker).forgedAddress},
	{"forged-protocol", (*checker).forgedProtocol},
	{"store", (*checker).store},
	{"caller-address", (*checker).callerAddress},
	{"prober", (*checker).prober},
	{"jobs", (*checker).jobs},
}

const maxDetail = 500

// Examine yields every check's result, as it comes. It stops early if ctx ends.
func (d *Doctor) Examine(ctx context.Context) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		c := newChecker(d)
		defer c.http.CloseIdleConnections()
		for _, check := range checks {
			result := skip("the master can't be reached")
			if !c.unreachable {
				result = check.run(c, ctx)
			}
			// The detail quotes whatever answered, and goes on to a terminal.
			result.Check, result.Detail = check.name, protocol.Sanitize(result.Detail, maxDetail)
			if ctx.Err() != nil || !yield(result) {
				return
			}
		}
	}
}
