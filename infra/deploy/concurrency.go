package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas/types"

	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/routes"
)

const (
	// unreserved is how many instances Lambda makes an account leave unreserved.
	unreserved = 100
	// The least and the most instances in a share: see settings.File.Reserved.
	minPerShare, maxPerShare = 2, 10

	quotaService, quotaCode = "lambda", "L-B99A9384"
	// wantedQuota is one over AWS's default, because Service Quotas may refuse a request for no more than that.
	wantedQuota = 1001
)

// planConcurrency works out what the functions can reserve, and notes it in d.File.
func (d *Deployment) planConcurrency(ctx context.Context) error {
	if d.File.ReservedConcurrency == settings.NeverReserve {
		return nil
	}
	// What this master has reserved already, it can reserve again.
	room, err := d.reservedNow(ctx)
	if err != nil {
		return err
	}
	account, err := lambda.NewFromConfig(d.AWS).GetAccountSettings(ctx, nil)
	if err != nil {
		d.printLine("warning: the account's Lambda limits can't be read, so nothing more is reserved: %v", err)
	} else {
		d.lambdaLimit = int(account.AccountLimit.ConcurrentExecutions)
		room += max(0, int(aws.ToInt32(account.AccountLimit.UnreservedConcurrentExecutions))-unreserved)
	}

	if d.File.ReservedConcurrency == 0 {
		if fits := room / d.File.Shares(); fits >= minPerShare {
			d.File.InstancesPerShare = min(fits, maxPerShare)
		}
		return nil
	}
	wanted := 0
	for _, row := range d.File.Functions() {
		wanted += d.File.Reserved(row)
	}
	if wanted > room {
		return &settings.Error{Field: "stack.reserved_concurrency", Problem: fmt.Sprintf(
			"would reserve %d Lambda instances, and the account has room for %d: set it to 0", wanted, room)}
	}
	return nil
}

// reservedNow returns how many instances the deployed functions have reserved.
func (d *Deployment) reservedNow(ctx context.Context) (total int, _ error) {
	service := d.stack(settings.Service)
	found, err := service.describe(ctx)
	if err != nil || !wasMade(found) {
		return 0, err
	}
	out, err := service.client.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: &service.name})
	if err != nil {
		return 0, fmt.Errorf("reading the template of %s: %w", service.name, err)
	}
	var template struct {
		Resources map[string]struct {
			Properties struct{ ReservedConcurrentExecutions int }
		}
	}
	if err := json.Unmarshal([]byte(aws.ToString(out.TemplateBody)), &template); err != nil {
		return 0, fmt.Errorf("reading the template of %s: %w", service.name, err)
	}
	for _, resource := range template.Resources {
		total += resource.Properties.ReservedConcurrentExecutions
	}
	return total, nil
}

// explainConcurrency says what publishing is sure of. If that is nothing, it offers to ask AWS for more.
func (d *Deployment) explainConcurrency(ctx context.Context) error {
	if reserved := d.File.Reserved(routes.Publish); reserved > 0 {
		d.printLine("%d Lambda instances are reserved for game servers' updates, "+
			"and each other route has its own limit.", reserved)
		return nil
	}
	if d.File.ReservedConcurrency == settings.NeverReserve || d.lambdaLimit == 0 {
		return nil
	}
	d.printLine("warning: this account runs %d Lambda instances at once, which is too few to reserve any. "+
		"So a flood of requests could keep game servers off the list.", d.lambdaLimit)
	switch {
	case d.lambdaLimit >= wantedQuota-1:
		d.printLine("Other functions have reserved them. Ask for more in the Service Quotas console, and deploy again.")
		return nil
	case d.quotaIsRequested(ctx):
		d.printLine("AWS has your request for more. Run make deploy again once it is granted.")
		return nil
	case d.Terminal == nil:
		d.printLine("To ask AWS for more, which is free: make -C infra request-quota")
		return nil
	}
	yes, err := d.Terminal.confirm("Ask AWS for more now? It is free, and may take a few days")
	if err != nil || !yes {
		return err
	}
	if err := d.RequestQuota(ctx); err != nil {
		d.printLine("warning: %v", err)
	}
	return nil
}

// quotaIsRequested is false if it can't tell, since asking twice does no harm.
func (d *Deployment) quotaIsRequested(ctx context.Context) bool {
	history, err := servicequotas.NewFromConfig(d.AWS).ListRequestedServiceQuotaChangeHistoryByQuota(ctx,
		&servicequotas.ListRequestedServiceQuotaChangeHistoryByQuotaInput{
			ServiceCode: new(quotaService), QuotaCode: new(quotaCode),
		})
	if err != nil {
		return false
	}
	for _, request := range history.RequestedQuotas {
		if request.Status == types.RequestStatusPending || request.Status == types.RequestStatusCaseOpened {
			return true
		}
	}
	return false
}

// RequestQuota asks AWS to let the account run enough Lambda instances to reserve some.
func (d *Deployment) RequestQuota(ctx context.Context) error {
	_, err := servicequotas.NewFromConfig(d.AWS).RequestServiceQuotaIncrease(ctx,
		&servicequotas.RequestServiceQuotaIncreaseInput{
			ServiceCode: new(quotaService), QuotaCode: new(quotaCode), DesiredValue: new(float64(wantedQuota)),
		})
	if _, asked := errors.AsType[*types.ResourceAlreadyExistsException](err); err != nil && !asked {
		return fmt.Errorf("AWS took no request for Lambda's \"Concurrent executions\": try the Service Quotas console (%w)", err)
	}
	d.printLine("Asked AWS for %d Lambda instances in %s. Run make deploy again once that is granted.",
		wantedQuota, d.File.Region)
	return nil
}
