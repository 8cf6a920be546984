package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

// timeout outlasts CloudFront's 30 s, so that its own error is the one shown.
const timeout = 35 * time.Second

// checker runs the checks once. It keeps what earlier checks found for the later ones.
type checker struct {
	*Doctor
	http *http.Client
	key  protocol.SecretKey

	unreachable  bool
	listReply    *reply // the list, if one came
	listTime     int64  // the time in that list
	headerBytes  int    // of the answer to the game's request
	refusesPlain bool
	health       *protocol.Health
}

func newChecker(d *Doctor) *checker {
	return &checker{Doctor: d, key: protocol.GenerateKey(), http: &http.Client{
		Timeout:       timeout,
		Transport:     &http.Transport{DialContext: d.Dial, TLSClientConfig: d.TLS, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// request is what a check sends. Its zero values mean an unsigned GET, at the master's own URL.
type request struct {
	base, method, target string
	signed               bool
	header               http.Header
	body                 []byte
}

// reply is an answer, or why there was none.
type reply struct {
	client.Answer
	err error
}

func (c *checker) send(ctx context.Context, req request) reply {
	caller := client.New(c.Master, c.key)
	caller.HTTP, caller.Now = c.http, c.Now
	caller.Master.URL = cmp.Or(req.base, c.Master.URL)
	build := caller.Request
	if req.signed {
		build = caller.SignedRequest
	}
	r, err := build(ctx, cmp.Or(req.method, http.MethodGet), req.target, req.body)
	if err != nil {
		return reply{err: err}
	}
	maps.Copy(r.Header, req.header)
	answer, err := caller.Do(r)
	return reply{Answer: answer, err: err}
}

// code returns the code of the master's refusal, or "" for any other reply.
func (r reply) code() protocol.Code {
	if refusal, ok := errors.AsType[*protocol.Error](r.Err()); ok && r.err == nil {
		return refusal.Code
	}
	return ""
}

func (r reply) is(status int) bool { return r.err == nil && r.Status == status }

func (r reply) String() string {
	switch {
	case r.err != nil:
		return "no answer (" + r.err.Error() + ")"
	case r.code() != "":
		return fmt.Sprintf("%d %s (%s)", r.Status, r.code(), r.Err())
	}
	return fmt.Sprintf("HTTP %d", r.Status)
}

// unexpected fails a check. Where the reply names a cause of its own, that
// cause's fix replaces the check's.
func unexpected(what string, r reply, fix string) Result {
	switch {
	case r.code() == protocol.CodeRateLimited:
		fix = "wait a minute, and run this again; if it lasts, callers share one address: " +
			"name the proxy in MASTER_TRUSTED_PROXIES"
	case r.code() == protocol.CodeClock:
		fix = "set this machine's clock, or the master's"
	case r.code() == protocol.CodeTLSRequired:
		fix = "use the master's https:// URL; a proxy must send X-Forwarded-Proto and be in MASTER_TRUSTED_PROXIES, " +
			"and CloudFront must forward CloudFront-Forwarded-Proto"
	case r.Status/100 == 3:
		fix = "the game doesn't follow redirects: put the final URL in masters.txt, or remove the redirect"
	case r.Status/100 == 5:
		fix = "the master is failing: read its log (on AWS: opence-master --stack NAME logs)"
	}
	return fail(fix, "%s got %s", what, r)
}

// onLoopback reports whether a URL names this machine.
func onLoopback(base string) bool {
	host := parseBase(base).Hostname()
	address, _ := netip.ParseAddr(host) // a name is no loopback address
	return address.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}
