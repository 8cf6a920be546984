package servers

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// maxLineWait is how long one admission may hold up the next, as when its call to the store hangs.
const maxLineWait = 200 * time.Millisecond

// admissionLine lets one process's admissions for a publisher begin one after another. Only one could commit
// anyway, and each holds all of the publisher's records, so n servers starting at once would hold n² records.
// Between processes, the queue does the same job.
type admissionLine struct {
	front    chan struct{} // holds a value while an admission is next to begin
	previous chan struct{} // closed when the last to begin has ended; only the one in front touches it
}

// waitInLine returns when an admission may begin. The admission calls done when it has ended.
func (s *Servers) waitInLine(ctx context.Context, id protocol.PublisherID, deadline time.Time) (done func(), err error) {
	line := s.lineOf(id)
	select {
	case line.front <- struct{}{}: // an empty line lets it in even after the deadline
	default:
		select {
		case line.front <- struct{}{}:
		case <-time.After(time.Until(deadline)):
			return nil, errQueueFull
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if line.previous != nil {
		select {
		case <-line.previous:
		case <-time.After(maxLineWait):
		}
	}
	ended := make(chan struct{})
	line.previous = ended
	<-line.front
	return func() { close(ended) }, nil
}

// lineOf returns a publisher's line. Only approved publishers get this far, so lines are never dropped.
func (s *Servers) lineOf(id protocol.PublisherID) *admissionLine {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lines[id] == nil {
		s.lines[id] = &admissionLine{front: make(chan struct{}, 1)}
	}
	return s.lines[id]
}
