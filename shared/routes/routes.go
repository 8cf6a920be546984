// Package routes is the table of the master's functions. The router and schedule of
// `serve`, CloudFront's behaviours, and each function's IAM role are all made from it.
package routes

import (
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/store"
)

// Function is one row of the table. Its code is in functions/<Name>.
type Function struct {
	Name     string
	Paths    []Path
	Schedule *Schedule
	Alarms   []Alarm
	MemoryMB int // on AWS, for requests; 0 for 256
	// StartsStandby lets it start the standby's job on AWS.
	StartsStandby bool
	// GetsGoToList gives GET and HEAD on its paths to List, so that it needn't hold the key that signs
	// their answers. CloudFront routes by path alone, so on AWS the function passes them on itself.
	GetsGoToList bool
	Access
}

// Path is a part of the URL space, for every method.
type Path struct {
	Pattern string // a path, or a prefix and "*"
	Cache   *Cache // nil if the edge must not cache it
}

// Cache says how the edge may cache a path. The answer's own header decides, up to MaxAge.
type Cache struct {
	MaxAge time.Duration
	Query  []string // the keys that the function reads
}

// Schedule says when a function's job runs. On AWS the job is a Lambda function
// of its own, so that it may have more time and memory than a request.
type Schedule struct {
	Every time.Duration
	Local func(*config.Settings) time.Duration // under serve, if that differs
	When  func(*config.Settings) bool          // nil for always
	// OnlyOnAWS marks a job that serve doesn't run from this table, and so health expects no pulse under its name.
	OnlyOnAWS bool

	MemoryMB int // on AWS; 0 for 256
}

// Access is all that a role may touch.
type Access struct {
	Reads   []store.Kind  // get, range and check
	Writes  []store.Kind  // those, and put, delete and add
	Secrets []config.Name // from the vault
}

// Scheduled reports whether f's job runs under the given settings, both under serve and on AWS.
func (f Function) Scheduled(s *config.Settings) bool {
	return f.ScheduledOnAWS(s) && !f.Schedule.OnlyOnAWS
}

// ScheduledOnAWS reports whether a stack with the given settings has f's job.
func (f Function) ScheduledOnAWS(s *config.Settings) bool {
	return f.Schedule != nil && (f.Schedule.When == nil || f.Schedule.When(s))
}

// Matches reports whether the pattern covers path.
func (p Path) Matches(path string) bool {
	if prefix, open := strings.CutSuffix(p.Pattern, "*"); open {
		return strings.HasPrefix(path, prefix)
	}
	return path == p.Pattern
}

// Precedence orders patterns for a router that takes the first match: exact
// paths, then longer prefixes.
func Precedence(a, b Path) int {
	openA, openB := strings.HasSuffix(a.Pattern, "*"), strings.HasSuffix(b.Pattern, "*")
	switch {
	case openA && !openB:
		return 1
	case openB && !openA:
		return -1
	case len(a.Pattern) != len(b.Pattern):
		return len(b.Pattern) - len(a.Pattern)
	}
	return strings.Compare(a.Pattern, b.Pattern)
}
