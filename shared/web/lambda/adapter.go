// Package lambda runs a function on AWS Lambda. It turns the events of a
// buffered function URL into HTTP requests, and a schedule's into runs of a job.
//
// A function URL is public, so CloudFront proves itself with a secret header.
// Only beside that secret are its headers about the caller believed.
package lambda

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// Event is a request to the function's URL, or a schedule's call. A caller of
// the URL can't set Job, because all that they send is inside the other fields.
type Event struct {
	events.LambdaFunctionURLRequest
	Job bool `json:"job"`
}

// JobEvent is the event that a schedule sends.
const JobEvent = `{"job":true}`

// Adapter gives Lambda's events to one function.
type Adapter struct {
	env     *api.Env
	name    string
	secrets OriginSecrets
	handler http.Handler
	job     func(context.Context) error
}

// New returns the adapter of a row's function.
func New(m *master.Master, row routes.Function, f master.Function, secrets OriginSecrets) *Adapter {
	a := &Adapter{env: m.Web, name: row.Name, secrets: secrets, handler: f.Handler, job: f.Job}
	if f.Handler == nil {
		a.handler = api.NewMux(m.Web)
	}
	if f.Job != nil && row.Schedule != nil && !row.Schedule.OnlyOnAWS {
		a.job = m.Monitor.Track(row.Name, row.Schedule.Every, f.Job)
	}
	return a
}

// deadlineMargin is kept back from Lambda's deadline, so that work which runs out
// of time can still answer, or record its pulse.
const deadlineMargin = 4 * time.Second

// Invoke handles one event.
func (a *Adapter) Invoke(ctx context.Context, event Event) (events.LambdaFunctionURLResponse, error) {
	if deadline, bounded := ctx.Deadline(); bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-deadlineMargin))
		defer cancel()
	}
	ctx = store.LogDamage(ctx, a.env.Log) // where the alarms see it
	if event.Job {
		return events.LambdaFunctionURLResponse{}, a.run(ctx)
	}
	w := newResponse()
	a.serve(ctx, w, event.LambdaFunctionURLRequest)
	if w.body.Len() > MaxBody {
		w = newResponse()
		a.fail(w, errors.New("its answer is larger than Lambda can return"))
	}
	return w.event(event.RequestContext.HTTP.Method), nil
}

func (a *Adapter) run(ctx context.Context) error {
	if a.job == nil {
		return errors.New(a.name + " has no job")
	}
	err := a.job(ctx)
	if err != nil {
		a.env.Log.Error("a job failed", "job", a.name, "error", err)
	}
	return err
}

func (a *Adapter) serve(ctx context.Context, w http.ResponseWriter, event events.LambdaFunctionURLRequest) {
	header := headerOf(event)
	// Not logged, or anyone who found the URL could run up the bill for logs.
	if !a.secrets.accept(header.Get(OriginHeader)) {
		http.Error(w, "this is not the master's URL", http.StatusForbidden)
		return
	}
	header.Del(OriginHeader)
	caller, err := callerOf(header, event.RawPath)
	if err != nil {
		a.fail(w, err)
		return
	}
	// A cold start may come between this time and now, and let a later request overtake.
	if arrived := event.RequestContext.TimeEpoch; arrived > 0 {
		caller.Arrived = time.UnixMilli(arrived)
	}
	r, err := requestOf(ctx, event, header)
	if err != nil {
		api.WriteError(w, http.StatusBadRequest, protocol.Refuse(protocol.CodeSchema, "%v", err), a.env.Now())
		return
	}
	a.handler.ServeHTTP(w, api.WithCaller(r, caller))
}

func (a *Adapter) fail(w http.ResponseWriter, cause error) {
	a.env.Log.Error("a request failed", "error", cause)
	refusal := protocol.Refuse(protocol.CodeInternal, "the master failed: its log says why")
	api.WriteError(w, refusal.Code.Status(), refusal, a.env.Now())
}

// The headers that CloudFront adds to a request.
const (
	OriginHeader   = "X-Origin-Secret"
	AddressHeader  = "CloudFront-Viewer-Address"
	ProtocolHeader = "CloudFront-Forwarded-Proto"
)

// OriginSecrets are the values of OriginHeader that a function accepts: one, or
// two during a rotation. With none, it accepts no request.
type OriginSecrets []string

// ParseOriginSecrets reads secrets that are split by commas.
func ParseOriginSecrets(text string) OriginSecrets { return strings.Split(text, ",") }

func (s OriginSecrets) accept(sent string) bool {
	return sent != "" && slices.ContainsFunc(s, func(secret string) bool {
		return subtle.ConstantTimeCompare([]byte(secret), []byte(sent)) == 1
	})
}

// callerOf reads CloudFront's headers. The event's own source address is
// CloudFront's, and X-Forwarded-For is the caller's to forge.
func callerOf(header http.Header, path string) (api.Caller, error) {
	// The port follows the last colon, since an IPv6 address has no brackets here.
	viewer := header.Get(AddressHeader)
	address, err := netip.ParseAddr(strings.Trim(viewer[:max(0, strings.LastIndexByte(viewer, ':'))], "[]"))
	if err != nil {
		return api.Caller{}, errors.New(
			"CloudFront sent no usable " + AddressHeader + ": check the behaviour's origin request policy")
	}
	return api.Caller{Address: address.Unmap(), Secure: header.Get(ProtocolHeader) == "https", Path: path}, nil
}
