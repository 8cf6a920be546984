package simulation

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/logging"
	"github.com/truora/minidyn/server"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
)

// inProcessClient is an HTTP client that calls a handler, with no socket between.
type inProcessClient http.HandlerFunc

func (d inProcessClient) Do(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d(recorder, r)
	return recorder.Result(), nil
}

// openDynamoDB returns one store twice: as it is, and behind faults that the SDK sees.
func (sim *simulation) openDynamoDB(t *testing.T) (reliable, faultyStore store.Store) {
	minidyn := server.NewServer()
	open := func(handler inProcessClient) *dynamo.Store {
		client := dynamodb.New(dynamotest.Client("http://127.0.0.1").Options(), func(o *dynamodb.Options) {
			o.HTTPClient, o.Logger = handler, logging.Nop{}
			// The SDK's own retries, without its long pauses.
			o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
				o.MaxBackoff, o.RateLimiter = time.Millisecond, ratelimit.None
			})
		})
		return dynamo.New(client, dynamo.Tables{Registry: "registry", Live: "live"}, sim.clock.Now)
	}
	s := open(minidyn.ServeHTTP)
	if err := s.CreateTables(t.Context()); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(sim.seed, 1))
	return s, open(func(out http.ResponseWriter, r *http.Request) {
		if random.Float64() >= sim.sdkFaults {
			minidyn.ServeHTTP(out, r)
			return
		}
		event, status, body := fault(random, r, minidyn)
		sim.mu.Lock()
		sim.seen[event]++
		sim.mu.Unlock()
		out.WriteHeader(status)
		fmt.Fprint(out, body)
	})
}

// fault returns one of the ways in which DynamoDB may answer r badly.
func fault(random *rand.Rand, r *http.Request, minidyn http.Handler) (event string, status int, body string) {
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	switch roll := random.IntN(4); {
	case roll == 0:
		minidyn.ServeHTTP(httptest.NewRecorder(), r)
		return "applied, then 500", http.StatusInternalServerError, `{"__type":"InternalServerError"}`
	case roll == 1 || operation == "Query":
		return "throttled", http.StatusBadRequest, `{"__type":"ThrottlingException"}`
	case operation == "BatchGetItem":
		var asked struct{ RequestItems json.RawMessage }
		request, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(request, &asked)
		return "unprocessed keys", http.StatusOK, fmt.Sprintf(`{"UnprocessedKeys":%s}`, asked.RequestItems)
	case operation == "TransactWriteItems":
		return "transaction conflict", http.StatusBadRequest,
			fmt.Sprintf(`{"__type":"TransactionCanceledException","CancellationReasons":[{"Code":%q}]}`,
				[]string{"TransactionConflict", "ThrottlingError"}[roll-2])
	default:
		return "transaction conflict", http.StatusBadRequest, `{"__type":"TransactionConflictException"}`
	}
}
