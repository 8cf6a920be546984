package load

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/config/ssm/ssmtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
	"github.com/opence-serverless/master/shared/web/lambda"
	"github.com/opence-serverless/master/tests/blackbox"
)

// firstRequests are what each function with a URL is asked. The others get their schedule's event.
var firstRequests = map[string]string{
	"list": "GET /v1/servers", "publish": "PUT /v1/servers/0123456789abcdef", "me": "GET /v1/me", "keys": "POST /v1/keys",
	"peersync": "GET /v1/publishers", "discord": "POST /discord/interactions", "admin": "GET /admin", "pages": "GET /",
	"probes": "GET /v1/probes/status", "netlist": "GET /v1/netlist", "links": "GET /link", "stats": "GET /v1/stats",
}

const (
	coldStack        = ssm.Stack("bench")
	coldOriginSecret = "origin-secret"
)

// BenchmarkColdStarts starts each function's binary against stand-ins for Lambda's runtime API, DynamoDB and SSM.
// It leaves out what only AWS adds: fetching the binary, starting its sandbox, and TLS.
func BenchmarkColdStarts(b *testing.B) {
	const runs = 5
	key, parameters := protocol.GenerateKey(), ssmtest.New()
	parameters.Set(coldStack.Parameter(config.Key), key.KeyFile())
	parameters.Set(coldStack.Parameter(config.PublicURL), "https://master.test")
	var firstCall atomic.Pointer[time.Time]
	endpoint := dynamotest.Start(b, parameters.Before, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			firstCall.CompareAndSwap(nil, new(time.Now()))
			next.ServeHTTP(w, r)
		})
	})
	dynamotest.Open(b, endpoint, time.Now)
	environ := append(dynamotest.Environ(endpoint), "MASTER_DB="+dynamotest.DB, "MASTER_PUBLIC_KEY="+key.Public().String(),
		"MASTER_PROBE_LISTEN=127.0.0.1:0",
		lambda.StackVariable+"="+string(coldStack), lambda.OriginSecretVariable+"="+coldOriginSecret)

	var worst slowest
	for _, row := range routes.All() {
		binary := blackbox.Build(b, "github.com/opence-serverless/master/functions/"+row.Name+"/lambda")
		var toStorage, toAnswer []time.Duration
		for range runs {
			firstCall.Store(nil)
			started, answered := coldStart(b, binary, environ, firstEvent(b, row, key.Public()))
			toStorage = append(toStorage, cmp.Or(firstCall.Load(), &answered).Sub(started))
			toAnswer = append(toAnswer, answered.Sub(started))
		}
		timing(b, "Cold start of `"+row.Name+"` to its first answer, on empty tables", small, middle(toAnswer))
		worst.add(row.Name, middle(toStorage))
	}
	atMost(b, "The slowest function from its start to its first storage call (`"+worst.work+"`)",
		worst.took.Seconds()*1000, 50, "ms")
}

// firstEvent returns a function's first event. A request is signed, by a key that the master has to look up.
func firstEvent(b *testing.B, row routes.Function, master protocol.PublicKey) []byte {
	if len(row.Paths) == 0 {
		return []byte(lambda.JobEvent)
	}
	method, path, found := strings.Cut(firstRequests[row.Name], " ")
	if !found {
		b.Fatalf("firstRequests has nothing for %s", row.Name)
	}
	signer := client.New(protocol.Master{URL: "https://master.test", Key: master}, protocol.GenerateKey())
	event := events.LambdaFunctionURLRequest{RawPath: path, Headers: map[string]string{
		lambda.OriginHeader: coldOriginSecret, lambda.AddressHeader: "192.0.2.1:40000", lambda.ProtocolHeader: "https",
	}}
	event.RequestContext.HTTP.Method = method
	for name, values := range must(signer.SignedRequest(b.Context(), method, path, nil)).Header {
		event.Headers[name] = values[0]
	}
	return must(json.Marshal(event))
}

// coldStart starts a function's binary, gives it one event, and stops it when it has answered.
func coldStart(b *testing.B, binary string, environ []string, event []byte) (started, answered time.Time) {
	const invocation = "/2018-06-01/runtime/invocation/"
	answers, runtimeAPI := make(chan []byte, 1), http.NewServeMux()
	var once sync.Once
	runtimeAPI.HandleFunc("GET "+invocation+"next", func(w http.ResponseWriter, _ *http.Request) {
		once.Do(func() {
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(30*time.Second).UnixMilli()))
			must(w.Write(event))
		})
	})
	runtimeAPI.HandleFunc("POST "+invocation+"1/", func(_ http.ResponseWriter, r *http.Request) {
		answers <- must(io.ReadAll(r.Body))
		<-r.Context().Done() // so that it asks for no other event
	})
	server := httptest.NewServer(runtimeAPI)
	defer server.Close()

	environ = append(slices.Clone(environ), "AWS_LAMBDA_RUNTIME_API="+server.Listener.Addr().String())
	started = time.Now()
	process := blackbox.Start(b, os.TempDir(), environ, binary)
	defer process.Signal(os.Kill)
	select {
	case text := <-answers:
		answered = time.Now()
		var answer struct {
			StatusCode int
			ErrorType  string
		}
		if json.Unmarshal(text, &answer) != nil || answer.ErrorType != "" || answer.StatusCode == http.StatusInternalServerError {
			b.Fatalf("%s answered %s", binary, text)
		}
	case <-time.After(time.Minute):
		b.Fatalf("%s did not answer", binary)
	}
	return started, answered
}
