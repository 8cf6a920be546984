package api

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

func TestACacheRendersOnceForEachVersionAndKeepsNoError(t *testing.T) {
	var c Cache[int]
	var renders atomic.Int64
	failed := errors.New("failed")
	if _, err := c.Get(1, "/", func() (*Body, error) { return nil, failed }); !errors.Is(err, failed) {
		t.Errorf("got %v", err)
	}
	for version := 1; version <= 2; version++ {
		var requests sync.WaitGroup
		for range 20 {
			requests.Go(func() {
				body, err := c.Get(version, "/", func() (*Body, error) {
					return NewBody("text/plain", strconv.AppendInt(nil, renders.Add(1), 10)), nil
				})
				if err != nil || string(body.Bytes()) != strconv.Itoa(version) {
					t.Errorf("version %d: got %v, %v", version, body, err)
				}
			})
		}
		requests.Wait()
	}
}

func TestACacheStaysWithinItsSizeWhateverIsAskedFor(t *testing.T) {
	var c Cache[int]
	body := NewBody("text/plain", make([]byte, 10_000))
	for i := range 1000 {
		if _, err := c.Get(1, strconv.Itoa(i), func() (*Body, error) { return body, nil }); err != nil {
			t.Fatal(err)
		}
	}
	if held := len(c.bodies.byKey) * len(body.Bytes()); held > maxCacheBytes || held < maxCacheBytes*9/10 {
		t.Errorf("it holds %d bytes", held)
	}
}
