package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsbudgets"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/opence-serverless/master/infra/settings"
)

// newBudgetStack holds the budget alert, if the settings ask for one.
func newBudgetStack(app constructs.Construct, file *settings.File) {
	if !file.Has(settings.Budget) {
		return
	}
	props := &awsbudgets.CfnBudgetProps{Budget: &awsbudgets.CfnBudget_BudgetDataProperty{
		BudgetType: new("COST"), TimeUnit: new("MONTHLY"),
		BudgetLimit: &awsbudgets.CfnBudget_SpendProperty{Amount: number(file.MonthlyBudget), Unit: new("USD")},
	}}
	if file.AlarmEmail != "" {
		props.NotificationsWithSubscribers = []*awsbudgets.CfnBudget_NotificationWithSubscribersProperty{{
			Notification: &awsbudgets.CfnBudget_NotificationProperty{
				NotificationType: new("ACTUAL"), ComparisonOperator: new("GREATER_THAN"),
				Threshold: number(100), ThresholdType: new("PERCENTAGE"),
			},
			Subscribers: []*awsbudgets.CfnBudget_SubscriberProperty{
				{SubscriptionType: new("EMAIL"), Address: &file.AlarmEmail},
			},
		}}
	}
	awsbudgets.NewCfnBudget(newStack(app, file, settings.Budget, "An OpenCE master's budget alert"), new("Budget"), props)
}
