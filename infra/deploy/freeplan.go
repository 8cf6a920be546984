package deploy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/opence-serverless/master/infra/settings"
)

func (d *Deployment) warnOfFreePlan(ctx context.Context) {
	const risk = "AWS closes an account on its Free plan after six months, or when its credits run out, " +
		"and the master goes with it. Change to the Paid plan in the Billing console: the credits stay."
	free, err := d.isOnFreePlan(ctx)
	switch {
	case err != nil:
		d.printLine("Can't tell which plan the account is on (%v). %s", err, risk)
	case free:
		d.printLine("warning: this account is on the Free plan. %s", risk)
	}
}

// isOnFreePlan calls GetAccountPlanState, of AWS's Free Tier API.
func (d *Deployment) isOnFreePlan(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	const body = "{}"
	endpoint := cmp.Or(aws.ToString(d.AWS.BaseEndpoint), "https://freetier.us-east-1.api.aws")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "AWSFreeTierService.GetAccountPlanState")
	credentials, err := d.AWS.Credentials.Retrieve(ctx)
	if err != nil {
		return false, err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	err = v4.NewSigner().SignHTTP(ctx, credentials, request, hash, "freetier", settings.GlobalRegion, time.Now())
	if err != nil {
		return false, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var answer struct {
		Error           string `json:"__type"`
		AccountPlanType string
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	if strings.HasSuffix(answer.Error, "ResourceNotFoundException") { // an account older than the plans
		return false, nil
	}
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("AWS answered %s", response.Status)
	}
	return answer.AccountPlanType == "FREE", err
}
