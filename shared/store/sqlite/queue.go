package sqlite

import (
	"context"
	"errors"
	"runtime"
)

// queue has one goroutine serve its callers in batches. Most of a small
// transaction's cost is its beginning and its end, which a batch pays once. It
// also keeps this process's writers from waiting on SQLite's lock, which sleeps and polls.
type queue[T any] struct {
	waiting chan *job[T]
	stop    chan struct{}
	stopped chan struct{}
}

// job is one caller's part of a batch.
type job[T any] struct {
	work T
	done chan error
}

const maxBatch = 256

var errClosed = errors.New("the database is closed")

// newQueue starts a queue. An error from serve is that of every job in the batch.
func newQueue[T any](serve func([]*job[T]) error) *queue[T] {
	q := &queue[T]{waiting: make(chan *job[T], maxBatch), stop: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(q.stopped)
		for batch := make([]*job[T], 0, maxBatch); ; batch = batch[:0] {
			select {
			case first := <-q.waiting:
				batch = append(batch, first)
			case <-q.stop:
				return
			}
			runtime.Gosched() // lets callers that are ready to run join this batch
			for len(q.waiting) > 0 && len(batch) < maxBatch {
				batch = append(batch, <-q.waiting)
			}
			err := serve(batch)
			for _, j := range batch {
				j.done <- err
			}
			clear(batch)
		}
	}()
	return q
}

// do returns once work has been served, by a batch that began after this call.
// Work that has joined the queue is not cancelled.
func (q *queue[T]) do(ctx context.Context, work T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	j := &job[T]{work, make(chan error, 1)}
	select {
	case q.waiting <- j:
	case <-q.stopped:
		return errClosed
	}
	select {
	case err := <-j.done:
		return err
	case <-q.stopped:
		return errClosed
	}
}

func (q *queue[T]) close() {
	close(q.stop)
	<-q.stopped
}
