package lambda

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// StandbyVariable names the standby's Lambda function, for a function that may start it.
const StandbyVariable = "OPENCE_STANDBY_FUNCTION"

// ErrThrottled means that a function which was called has no instance to spare.
var ErrThrottled = errors.New("the function has no instance to spare")

// startTimeout bounds the time that starting a job adds to a request.
const startTimeout = 2 * time.Second

// jobStarter returns a function that starts a Lambda function's job and doesn't wait for it, or with no name, nil.
func jobStarter(c aws.Config, name string) func(context.Context) error {
	if name == "" {
		return nil
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		_, err := invoke(ctx, c, name, "Event", []byte(JobEvent))
		return err
	}
}

// invoke calls a Lambda function, and returns its answer. It makes the call by
// hand, to keep the SDK's Lambda client out of every function's binary.
func invoke(ctx context.Context, c aws.Config, name, invocationType string, event []byte) ([]byte, error) {
	endpoint := "https://lambda." + c.Region + ".amazonaws.com"
	if c.BaseEndpoint != nil {
		endpoint = *c.BaseEndpoint
	}
	endpoint += "/2015-03-31/functions/" + url.PathEscape(name) + "/invocations"
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(event))
	if err != nil {
		return nil, err
	}
	r.Header.Set("X-Amz-Invocation-Type", invocationType)
	r.Close = true // calls are rare, and a kept connection may die while the function is frozen
	credentials, err := c.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(event))
	if err := v4.NewSigner().SignHTTP(ctx, credentials, r, hash, "lambda", c.Region, time.Now()); err != nil {
		return nil, err
	}
	answer, err := c.HTTPClient.Do(r)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode == http.StatusTooManyRequests {
		return nil, fmt.Errorf("calling %s: %w", name, ErrThrottled)
	}
	failure := cmp.Or(answer.Header.Get("X-Amz-Function-Error"), answer.Header.Get("X-Amzn-Errortype"))
	if answer.StatusCode >= http.StatusMultipleChoices || failure != "" {
		return nil, fmt.Errorf("calling %s: Lambda answered %s %s", name, answer.Status, failure)
	}
	return io.ReadAll(answer.Body)
}
