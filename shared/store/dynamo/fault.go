package dynamo

import (
	"errors"
	"fmt"

	"github.com/aws/smithy-go"

	"github.com/opence-serverless/master/shared/store"
)

var faults = map[string]error{
	"ProvisionedThroughputExceededException": store.ErrThrottled,
	"ThrottlingException":                    store.ErrThrottled,
	"RequestLimitExceeded":                   store.ErrThrottled,
	"AccessDeniedException":                  store.ErrDenied,
	"UnrecognizedClientException":            store.ErrDenied,
	"ExpiredTokenException":                  store.ErrDenied,
	"ResourceNotFoundException":              store.ErrNoTable,
}

// withFault adds to err the store's name for its cause, if there is one.
func withFault(err error) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && faults[refusal.ErrorCode()] != nil {
		return fmt.Errorf("%w: %w", faults[refusal.ErrorCode()], err)
	}
	return err
}
