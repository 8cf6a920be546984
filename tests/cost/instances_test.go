package cost

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/lambda"
)

// callsPerInstance is how many calls a second Lambda takes for each instance that a function has reserved.
const callsPerInstance = 10

// pool stands in for a function's reserved instances. Each takes one call at a time.
type pool[T any] struct {
	idle chan T

	mu     sync.Mutex
	second int64
	calls  int // in that second
}

func newPool[T any](size int, start func() T) *pool[T] {
	p := &pool[T]{idle: make(chan T, size)}
	for range size {
		p.idle <- start()
	}
	return p
}

// call runs work on an idle instance, or returns lambda.ErrThrottled.
func (p *pool[T]) call(work func(T)) error {
	p.mu.Lock()
	if now := time.Now().Unix(); now != p.second {
		p.second, p.calls = now, 0
	}
	p.calls++
	tooFast := p.calls > callsPerInstance*cap(p.idle)
	p.mu.Unlock()
	if tooFast {
		return lambda.ErrThrottled
	}
	select {
	case instance := <-p.idle:
		work(instance)
		p.idle <- instance
		return nil
	default:
		return lambda.ErrThrottled
	}
}

// reserveInstances routes /v1/servers/{id} as AWS does, to the fewest instances that make deploy reserves.
func (d *deployment) reserveInstances() {
	const (
		publishers, listers = 20, 8
		connecting          = 100 * time.Millisecond // from one function to another
		slowestList         = 4 * time.Second        // a wait for the shared copy
	)
	secrets := lambda.OriginSecrets{"a secret for the simulation"}
	lists := newPool(listers, func() *lambda.Adapter {
		m := d.process(routes.List.Name)
		return lambda.New(m, routes.List, list.New(m), secrets)
	})
	callList := func(ctx context.Context, payload []byte) (answer []byte, err error) {
		var event lambda.Event
		d.Check(json.Unmarshal(payload, &event))
		time.Sleep(connecting)
		err = lists.call(func(instance *lambda.Adapter) {
			time.Sleep(slowestList)
			response, err := instance.Invoke(ctx, event)
			d.Check(err)
			answer, err = json.Marshal(response)
			d.Check(err)
		})
		return answer, err
	}
	publishes := newPool(publishers, func() http.Handler {
		m := d.process(routes.Publish.Name)
		return lambda.PassGetsOn(m, publish.New(m).Handler, secrets, callList)
	})
	row := routes.Function{Paths: []routes.Path{{Pattern: "/v1/servers/*"}}}
	d.Router = api.NewRouter(d.Web)
	d.Router.Add(row, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(lambda.AddressHeader, api.CallerOf(r).Address.String()+":1")
		if publishes.call(func(instance http.Handler) { instance.ServeHTTP(w, r) }) == nil {
			return
		}
		w.WriteHeader(http.StatusTooManyRequests)
		if !strangers.Contains(api.CallerOf(r).Address) {
			d.throttledByLambda.Add(1)
		}
	}))
}

func TestAFloodOnOneServersPathThrottlesHeartbeatsOnlyPastLambdasRate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		method    string
		perSecond time.Duration // 20 instances take 200
		throttles bool
	}{
		"GETs": {http.MethodGet, 180, false}, "PUTs": {http.MethodPut, 180, false}, "more": {http.MethodPut, 400, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				d := deploy(t, setup{prober: task, publishLatency: 5 * time.Millisecond})
				d.reserveInstances()
				madeUp := protocol.GenerateKey()
				d.every(func() time.Duration { return time.Second / c.perSecond }, func() error {
					d.running.Go(func() {
						_, err := d.stranger(madeUp).Signed(d.ctx, c.method, "/v1/servers/0123456789abcdef", nil)
						d.report(err)
					})
					return nil
				})
				const servers = 60
				time.Sleep(time.Second)
				d.startServers(0, servers, 11*time.Second)
				time.Sleep(12 * time.Second)
				lost := d.throttledByLambda.Load()
				if (lost > 0) != c.throttles || !c.throttles && len(d.Listed()) != servers {
					t.Errorf("%d publishes were throttled, and %d servers are listed", lost, len(d.Listed()))
				}
			})
		})
	}
}
