package registry

import (
	"cmp"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
)

// ApplicationSummary is the part of an application that is also stored with its key and its applicant.
type ApplicationSummary struct {
	ID      protocol.ApplicationID `json:"id"`
	Status  protocol.Status        `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Created int64                  `json:"created"`
}

// counts reports whether the application makes its key known to the master.
func (summary ApplicationSummary) counts() bool {
	return summary.Status == protocol.Pending || summary.Status == protocol.Denied
}

// Discarded reports whether the application ended without an approval, and so will be deleted.
func (summary ApplicationSummary) Discarded() bool {
	return summary.Status == protocol.Denied || summary.Status == protocol.Withdrawn
}

// ApplicationSummaries are applications, oldest first.
type ApplicationSummaries []ApplicationSummary

// Latest returns the newest application, or the zero ApplicationSummary.
func (list ApplicationSummaries) Latest() ApplicationSummary {
	if len(list) == 0 {
		return ApplicationSummary{}
	}
	return list[len(list)-1]
}

// With returns the list with summary added, or in place of its older state.
func (list ApplicationSummaries) With(summary ApplicationSummary) ApplicationSummaries {
	if i := slices.IndexFunc(list, func(old ApplicationSummary) bool { return old.ID == summary.ID }); i >= 0 {
		return slices.Replace(slices.Clone(list), i, i+1, summary)
	}
	list = append(slices.Clone(list), summary)
	slices.SortStableFunc(list, func(a, b ApplicationSummary) int { return cmp.Compare(a.Created, b.Created) })
	return list
}

// Without returns the list less one application.
func (list ApplicationSummaries) Without(id protocol.ApplicationID) ApplicationSummaries {
	return slices.DeleteFunc(slices.Clone(list), func(summary ApplicationSummary) bool { return summary.ID == id })
}
