//go:build full

// Package moto runs the store's contract on moto. The other suites use
// minidyn, and two imitations of DynamoDB are unlikely to share a mistake.
package moto

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/tools"
)

// start runs moto, behind a proxy that sends it one request at a time:
// concurrent transactions crash it.
func start(t *testing.T) *dynamodb.Client {
	server := blackbox.Start(t, t.TempDir(), os.Environ(), tools.Find(t, "moto_server"), "-H", "127.0.0.1", "-p", "0")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{
		Scheme: "http", Host: server.Await(`Running on http://(127\.0\.0\.1:\d+)\s`),
	})
	var mu sync.Mutex
	serial := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(serial.Close)
	return dynamotest.Client(serial.URL)
}

func open(t *testing.T, client *dynamodb.Client, now func() time.Time) (*dynamo.Store, dynamo.Tables) {
	name := strings.ToLower(rand.Text())
	tables := dynamo.Tables{Registry: name + "-registry", Live: name + "-live"}
	s := dynamo.New(client, tables, now)
	check(t, s.CreateTables(t.Context()))
	return s, tables
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheStoreOnMoto(t *testing.T) {
	client := start(t)

	t.Run("contract", func(t *testing.T) {
		storetest.Contract(t, func(t *testing.T, now func() time.Time) store.Store {
			s, _ := open(t, client, now)
			return s
		})
	})

	// What follows, minidyn lacks.

	t.Run("turning expiry on twice leaves it on", func(t *testing.T) {
		s, tables := open(t, client, time.Now)
		check(t, s.EnableExpiry(t.Context()))
		check(t, s.EnableExpiry(t.Context()))
		for _, table := range []string{tables.Registry, tables.Live} {
			out, err := client.DescribeTimeToLive(t.Context(), &dynamodb.DescribeTimeToLiveInput{TableName: &table})
			check(t, err)
			ttl := out.TimeToLiveDescription
			if ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabled ||
				aws.ToString(ttl.AttributeName) != dynamo.ExpiryAttribute {
				t.Errorf("%s: TTL is %s, on %q", table, ttl.TimeToLiveStatus, aws.ToString(ttl.AttributeName))
			}
		}
	})

	t.Run("a range goes on past a full page", func(t *testing.T) {
		s, tables := open(t, client, time.Now)
		const count = 8
		for i := range count {
			absent := store.Item{Key: store.Netlist.Key(strconv.Itoa(i))}
			check(t, s.Commit(t.Context(), absent.Replace(make([]byte, 200<<10), 0)))
		}
		page, err := client.Query(t.Context(), &dynamodb.QueryInput{
			TableName: &tables.Live, KeyConditionExpression: aws.String(dynamo.PartitionKey + " = :kind"),
			ExpressionAttributeValues: map[string]types.AttributeValue{
				":kind": &types.AttributeValueMemberS{Value: store.Netlist.Name},
			},
		})
		check(t, err)
		items, err := s.Range(t.Context(), store.Query{Kind: store.Netlist})
		check(t, err)
		if page.Count >= count || len(items) != count {
			t.Errorf("of %d items, one page has %d and the range %d", count, page.Count, len(items))
		}
	})
}
