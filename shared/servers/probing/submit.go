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

// submitters bounds the results of one submission that are stored at once.
const submitters = 16

// Submit weighs the results that belong to the submission's lease, and returns
// them. It ignores any other, and any success without the server's own answer.
func (l *Leases) Submit(ctx context.Context, s protocol.Submission) (taken []protocol.RoundResult, err error) {
	held, err := l.find(ctx, s.Worker, s.Token)
	if err != nil {
		return nil, err
	}
	var weighing errgroup.Group
	weighing.SetLimit(submitters)
	for _, result := range s.Results {
		i := slices.IndexFunc(held.Jobs, func(j leasedJob) bool { return j.ID == result.Server })
		if i < 0 || result.Result == protocol.RoundOK && !held.Jobs[i].answeredBy(result.Answer) {
			continue
		}
		job := Job{Ref: held.Jobs[i].Ref, Generation: held.Jobs[i].Generation}
		held.Jobs, taken = slices.Delete(held.Jobs, i, i+1), append(taken, result.Result)
		weighing.Go(func() error {
			err := l.probes.ReportResult(ctx, s.Worker, job, Finding{result.Result, servers.ParseSymptom(result.Symptom)})
			if err == nil && result.Result == protocol.RoundOK {
				l.rota.forget(job)
			}
			return err
		})
	}
	return taken, weighing.Wait()
}

// find returns a worker's lease that has not expired, or bad_lease.
func (l *Leases) find(ctx context.Context, worker protocol.Worker, token string) (lease, error) {
	unknown := protocol.Refuse(protocol.CodeBadLease, "the lease is unknown, or has expired: its jobs go out again")
	slot, _, _ := strings.Cut(token, "-")
	if _, err := strconv.ParseUint(slot, 10, 32); err != nil || len(slot) > 10 {
		return lease{}, unknown
	}
	record, err := store.Load[lease](ctx, l.probes.store, leaseKey(slot))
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
