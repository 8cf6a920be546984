package lambda

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// StandbyVariable names the standby's Lambda function, for a function that may start it.
const StandbyVariable = "OPENCE_STANDBY_FUNCTION"

// startTimeout bounds the time that starting a job adds to a request.
const startTimeout = 2 * time.Second

// jobStarter returns a function that starts a Lambda function's job and doesn't wait for it, or with no name, nil.
// It makes its one call by hand, to keep the SDK's Lambda client out of every function's binary.
func jobStarter(c aws.Config, name string) func(context.Context) error {
	if name == "" {
		return nil
	}
	endpoint := "https://lambda." + c.Region + ".amazonaws.com"
	if c.BaseEndpoint != nil {
		endpoint = *c.BaseEndpoint
	}
	endpoint += "/2015-03-31/functions/" + url.PathEscape(name) + "/invocations"
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		r, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(JobEvent))
		if err != nil {
			return err
		}
		r.Header.Set("X-Amz-Invocation-Type", "Event")
		r.Close = true // calls are rare, and a kept connection may die while the function is frozen
		credentials, err := c.Credentials.Retrieve(ctx)
		if err != nil {
			return err
		}
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte(JobEvent)))
		if err := v4.NewSigner().SignHTTP(ctx, credentials, r, hash, "lambda", c.Region, time.Now()); err != nil {
			return err
		}
		answer, err := c.HTTPClient.Do(r)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		if answer.StatusCode != http.StatusAccepted {
			return fmt.Errorf("starting %s: Lambda answered %s %s", name, answer.Status, answer.Header.Get("X-Amzn-Errortype"))
		}
		return nil
	}
}
