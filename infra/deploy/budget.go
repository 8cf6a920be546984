package deploy

import (
	"context"
	"errors"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/budgets"
	"github.com/aws/aws-sdk-go-v2/service/budgets/types"
)

// budget is the master's alert on the account's bill. It is in no stack, because CloudFormation
// can't make one in many regions, and AWS's newer accounts can't have a stack in us-east-1.
type budget struct {
	client        *budgets.Client
	account, name string
}

func (d *Deployment) budget() budget {
	return budget{budgets.NewFromConfig(d.AWS), d.account, "opence-" + string(d.File.Name) + "-" + d.File.Region}
}

func overBudget(kind types.NotificationType) *types.Notification {
	return &types.Notification{
		NotificationType: kind, ComparisonOperator: types.ComparisonOperatorGreaterThan,
		Threshold: 100, ThresholdType: types.ThresholdTypePercentage,
	}
}

// set makes the budget alert email at so many dollars a month, or removes it for 0.
func (b budget) set(ctx context.Context, dollars int, email string) error {
	current, err := b.matches(ctx, dollars, email)
	if err != nil || current {
		return err
	}
	if err := b.remove(ctx); err != nil || dollars == 0 {
		return err
	}
	to := []types.Subscriber{{SubscriptionType: types.SubscriptionTypeEmail, Address: &email}}
	_, err = b.client.CreateBudget(ctx, &budgets.CreateBudgetInput{
		AccountId: &b.account,
		Budget: &types.Budget{
			BudgetName: &b.name, BudgetType: types.BudgetTypeCost, TimeUnit: types.TimeUnitMonthly,
			BudgetLimit: &types.Spend{Amount: new(strconv.Itoa(dollars)), Unit: new("USD")},
			// With credits counted, a new account would hear nothing until they were gone.
			//nolint:staticcheck // AWS still takes it, and it says this directly
			CostTypes: &types.CostTypes{IncludeCredit: new(false), IncludeRefund: new(false)},
		},
		NotificationsWithSubscribers: []types.NotificationWithSubscribers{
			{Notification: overBudget(types.NotificationTypeActual), Subscribers: to},
			{Notification: overBudget(types.NotificationTypeForecasted), Subscribers: to},
		},
	})
	return err
}

func (b budget) matches(ctx context.Context, dollars int, email string) (bool, error) {
	found, err := b.client.DescribeBudget(ctx, &budgets.DescribeBudgetInput{AccountId: &b.account, BudgetName: &b.name})
	if isNoBudget(err) {
		return dollars == 0, nil
	}
	if err != nil {
		return false, err
	}
	limit := found.Budget.BudgetLimit
	if limit == nil {
		return false, nil
	}
	amount, _ := strconv.ParseFloat(aws.ToString(limit.Amount), 64) // one that can't be read is replaced
	if amount != float64(dollars) {
		return false, nil
	}
	told, err := b.client.DescribeSubscribersForNotification(ctx, &budgets.DescribeSubscribersForNotificationInput{
		AccountId: &b.account, BudgetName: &b.name, Notification: overBudget(types.NotificationTypeActual),
	})
	if isNoBudget(err) {
		return false, nil
	}
	return err == nil && len(told.Subscribers) == 1 && aws.ToString(told.Subscribers[0].Address) == email, err
}

func (b budget) remove(ctx context.Context) error {
	_, err := b.client.DeleteBudget(ctx, &budgets.DeleteBudgetInput{AccountId: &b.account, BudgetName: &b.name})
	if isNoBudget(err) {
		return nil
	}
	return err
}

func isNoBudget(err error) bool {
	_, absent := errors.AsType[*types.NotFoundException](err)
	return absent
}
