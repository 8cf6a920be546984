package dynamo_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
)

// faulty returns a store whose first call of an operation gets the given
// answer, after being applied or instead of it, and a count of those calls.
func faulty(t *testing.T, operation string, applied bool, status int, answer string) (store.Store, *atomic.Int32) {
	calls := new(atomic.Int32)
	endpoint := dynamotest.Start(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.Header.Get("X-Amz-Target"), "."+operation) || calls.Add(1) > 1 {
				next.ServeHTTP(w, r)
				return
			}
			if applied {
				next.ServeHTTP(httptest.NewRecorder(), r)
			}
			w.WriteHeader(status)
			fmt.Fprint(w, answer)
		})
	})
	return dynamotest.Open(t, endpoint, time.Now), calls
}

func put(sort string) store.Write {
	return store.Item{Key: store.Nonce.Key(sort)}.Replace([]byte(sort), 0)
}

func TestAPutThatTheSDKRepeatsIsNoConflict(t *testing.T) {
	t.Parallel()
	s, calls := faulty(t, "PutItem", true, 500, `{"__type":"InternalServerError"}`)
	if err := s.Commit(t.Context(), put("a")); err != nil || calls.Load() != 2 {
		t.Errorf("commit = %v, in %d calls", err, calls.Load())
	}
}

func TestAnAddIsNeverRepeated(t *testing.T) {
	s, calls := faulty(t, "UpdateItem", true, 500, `{"__type":"InternalServerError"}`)
	_, err := s.Add(t.Context(), store.Rate.Key("a"), 5, 0)
	items, _ := s.Get(t.Context(), store.Rate.Key("a"))
	if err == nil || calls.Load() != 1 || items[0].Count != 5 {
		t.Errorf("add = %v, in %d calls, counting %d", err, calls.Load(), items[0].Count)
	}
}

func TestThrottlingOrContentionIsNotAFailedCondition(t *testing.T) {
	cancelled := `{"__type":"TransactionCanceledException","CancellationReasons":[{"Code":"None"},{"Code":"%s"}]}`
	for _, c := range []struct {
		operation, answer string
		conflict, busy    bool
	}{
		{"PutItem", `{"__type":"TransactionConflictException"}`, true, true},
		{"TransactWriteItems", fmt.Sprintf(cancelled, "TransactionConflict"), true, true},
		{"TransactWriteItems", fmt.Sprintf(cancelled, "ThrottlingError"), true, true},
		{"TransactWriteItems", fmt.Sprintf(cancelled, "ConditionalCheckFailed"), true, false},
		{"TransactWriteItems", fmt.Sprintf(cancelled, "ValidationError"), false, false},
	} {
		s, _ := faulty(t, c.operation, false, 400, c.answer)
		writes := []store.Write{put("a"), put("b")}
		if c.operation == "PutItem" {
			writes = writes[:1]
		}
		err := s.Commit(t.Context(), writes...)
		if err == nil || errors.Is(err, store.ErrConflict) != c.conflict || errors.Is(err, store.ErrBusy) != c.busy {
			t.Errorf("%s: commit = %v", c.answer, err)
		}
	}
}

func TestUnprocessedKeysAreAskedForAgain(t *testing.T) {
	s, calls := faulty(t, "BatchGetItem",
		false, 200, `{"UnprocessedKeys":{"test-live":{"Keys":[{"pk":{"S":"nonce"},"sk":{"S":"a"}}]}}}`)
	if err := s.Commit(t.Context(), put("a")); err != nil {
		t.Fatal(err)
	}
	if items, err := s.Get(t.Context(), store.Nonce.Key("a")); err != nil || !items[0].Exists() || calls.Load() != 2 {
		t.Errorf("get = %+v, %v, in %d calls", items, err, calls.Load())
	}
}

func TestEveryReadIsStronglyConsistent(t *testing.T) {
	var consistent atomic.Int32
	s := dynamotest.Open(t, dynamotest.Start(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			consistent.Add(int32(bytes.Count(body, []byte(`"ConsistentRead":true`))))
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		})
	}), time.Now)
	_, getErr := s.Get(t.Context(), store.Publisher.Key("a"), store.Server.Key("a"))
	_, rangeErr := s.Range(t.Context(), store.Query{Kind: store.Server})
	if err := errors.Join(getErr, rangeErr); err != nil || consistent.Load() != 3 {
		t.Errorf("%d of 3 reads were consistent: %v", consistent.Load(), err)
	}
}
