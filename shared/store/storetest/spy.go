package storetest

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/opence-serverless/master/shared/store"
)

// Method names a method of store.Store.
type Method string

// The methods.
const (
	Get    Method = "get"
	Range  Method = "range"
	Commit Method = "commit"
	Add    Method = "add"
)

// Call is one call to a store.
type Call struct {
	Method Method
	Keys   []store.Key   // what it names; for a range, the partition and prefix
	Writes []store.Write // of a commit
}

// Touches reports whether the call names an item of the given kind.
func (c Call) Touches(kind store.Kind) bool {
	return slices.ContainsFunc(c.Keys, func(key store.Key) bool { return key.Kind == kind })
}

// Hook intercepts a call to the store. The call is made only if the hook calls proceed.
type Hook func(ctx context.Context, call Call, proceed func() error) error

// ErrInjected is the error of a call that a test made fail.
var ErrInjected = errors.New("storetest: injected failure")

// Spy records the calls to a store, and lets a test delay or fail them.
type Spy struct {
	inner store.Store
	mu    sync.Mutex
	calls []Call
	hook  Hook
}

// NewSpy wraps a store.
func NewSpy(inner store.Store) *Spy { return &Spy{inner: inner} }

// Intercept passes every later call through hook, or with nil, none.
func (s *Spy) Intercept(hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// Before runs action once, just before the next call that matches.
// Tests use it to put one operation in the middle of another.
func (s *Spy) Before(matches func(Call) bool, action func()) {
	var once sync.Once
	s.Intercept(func(_ context.Context, call Call, proceed func() error) error {
		if matches(call) {
			once.Do(func() {
				s.Intercept(nil)
				action()
			})
		}
		return proceed()
	})
}

// Drain returns the calls made since it was last called.
func (s *Spy) Drain() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := s.calls
	s.calls = nil
	return calls
}

func (s *Spy) do(ctx context.Context, call Call, proceed func() error) error {
	s.mu.Lock()
	s.calls = append(s.calls, call)
	hook := s.hook
	s.mu.Unlock()
	if hook == nil {
		return proceed()
	}
	return hook(ctx, call, proceed)
}

// Get implements store.Store.
func (s *Spy) Get(ctx context.Context, keys ...store.Key) (items []store.Item, err error) {
	err = s.do(ctx, Call{Method: Get, Keys: keys}, func() (err error) {
		items, err = s.inner.Get(ctx, keys...)
		return err
	})
	return items, err
}

// Range implements store.Store.
func (s *Spy) Range(ctx context.Context, q store.Query) (items []store.Item, err error) {
	err = s.do(ctx, Call{Method: Range, Keys: []store.Key{q.Key(q.Prefix)}}, func() (err error) {
		items, err = s.inner.Range(ctx, q)
		return err
	})
	return items, err
}

// Commit implements store.Store.
func (s *Spy) Commit(ctx context.Context, writes ...store.Write) error {
	call := Call{Method: Commit, Writes: writes}
	for _, w := range writes {
		call.Keys = append(call.Keys, w.Key)
	}
	return s.do(ctx, call, func() error { return s.inner.Commit(ctx, writes...) })
}

// Add implements store.Store.
func (s *Spy) Add(ctx context.Context, key store.Key, delta, expires int64) (sum int64, err error) {
	err = s.do(ctx, Call{Method: Add, Keys: []store.Key{key}}, func() (err error) {
		sum, err = s.inner.Add(ctx, key, delta, expires)
		return err
	})
	return sum, err
}
