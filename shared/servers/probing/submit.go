package probing

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// maxParallelReports bounds how many results of one submission are stored at once.
const maxParallelReports = 16

// Submit reports the results that belong to the submission's lease, and returns them.
// It ignores any other, and any success that lacks the server's own signed answer.
func (l *Leases) Submit(ctx context.Context, s protocol.Submission) (taken []protocol.RoundResult, err error) {
	held, err := l.find(ctx, s.Worker, s.Token)
	if err != nil {
		return nil, err
	}
	var reports errgroup.Group
	reports.SetLimit(maxParallelReports)
	for _, result := range s.Results {
		i := slices.IndexFunc(held.Jobs, func(j leasedJob) bool { return j.ID == result.Server })
		if i < 0 || result.Result == protocol.RoundOK && !held.Jobs[i].answeredBy(result.Answer) {
			continue
		}
		job := Job{Ref: held.Jobs[i].Ref, Generation: held.Jobs[i].Generation}
		held.Jobs, taken = slices.Delete(held.Jobs, i, i+1), append(taken, result.Result)
		reports.Go(func() error {
			found := Finding{Result: result.Result, Symptom: servers.ParseSymptom(result.Symptom)}
			err := l.probes.ReportResult(ctx, s.Worker, job, found)
			if err == nil && result.Result == protocol.RoundOK {
				l.scheduler.forget(job)
			}
			return err
		})
	}
	return taken, reports.Wait()
}

// find returns a worker's lease that has not expired, or bad_lease.
func (l *Leases) find(ctx context.Context, worker protocol.Worker, token string) (lease, error) {
	unknown := protocol.Refuse(protocol.CodeBadLease, "the lease is unknown, or has expired: its jobs go out again")
	number, _, _ := strings.Cut(token, "-")
	if _, err := strconv.ParseUint(number, 10, 32); err != nil || len(number) > 10 {
		return lease{}, unknown
	}
	record, err := store.Load[lease](ctx, l.probes.store, leaseKey(number))
	switch held := record.Value; {
	case err != nil:
		return lease{}, err
	case held.Token != token || !l.probes.now().Before(held.expires()):
		return lease{}, unknown
	case held.Worker != worker:
		return lease{}, protocol.Refuse(protocol.CodeBadLease, "the lease is another worker's")
	}
	return record.Value, nil
}

func (j leasedJob) answeredBy(packet []byte) bool {
	probe, _ := protocol.ParseProbe(j.Probe)
	answer, valid := protocol.ParseProbeAnswer(packet)
	return valid && answer.Probe == probe && answer.SignedBy(j.Signer)
}
