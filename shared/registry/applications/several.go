package applications

import (
	"errors"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
)

// DecideEach calls decide once for each application. A refusal of one doesn't keep the others from being decided,
// unless it is of the input that they share. Any other error stops it.
func DecideEach(
	ids []protocol.ApplicationID, decide func(protocol.ApplicationID) (Result, error),
) (decided []Result, refusals []error, err error) {
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			continue
		}
		result, err := decide(id)
		refusal, refused := errors.AsType[*protocol.Error](err)
		switch {
		case err == nil:
			decided = append(decided, result)
		case refused && refusal.Field == "":
			refusals = append(refusals, err)
		default:
			return decided, refusals, err
		}
	}
	return decided, refusals, nil
}
