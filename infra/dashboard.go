package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudfront"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"

	"github.com/opence-serverless/master/infra/settings"
)

// newDashboard shows only metrics that AWS keeps free of charge. A free dashboard has 50 at most.
func (s *service) newDashboard(
	edge awscloudfront.Distribution, functions []function, alarms []interfacesawscloudwatch.IAlarmRef,
) {
	var requests, times []awscloudwatch.IMetric
	for _, f := range functions {
		if f.requests != nil {
			requests = append(requests, f.requests.MetricInvocations(&awscloudwatch.MetricOptions{Label: &f.Name}))
			p99 := &awscloudwatch.MetricOptions{Label: &f.Name, Statistic: new("p99")}
			times = append(times, f.requests.MetricDuration(p99))
		}
	}
	atEdge := func(name, statistic string) awscloudwatch.IMetric {
		return awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
			Namespace: new("AWS/CloudFront"), MetricName: &name, Statistic: &statistic, Region: new(settings.GlobalRegion),
			DimensionsMap: &map[string]*string{"DistributionId": edge.DistributionId(), "Region": new("Global")},
		})
	}
	labelled := func(label string) *awscloudwatch.MetricOptions { return &awscloudwatch.MetricOptions{Label: &label} }

	awscloudwatch.NewDashboard(s.stack, new("Dashboard"), &awscloudwatch.DashboardProps{
		DashboardName: new("opence-" + string(s.file.Name) + "-" + s.file.Region),
		Widgets: &[]*[]awscloudwatch.IWidget{
			{awscloudwatch.NewAlarmStatusWidget(&awscloudwatch.AlarmStatusWidgetProps{
				Title: new("Alarms"), Alarms: &alarms, Width: number(24),
			})},
			{
				graph("Requests at the edge", atEdge("Requests", "Sum")),
				graph("Bytes sent", atEdge("BytesDownloaded", "Sum")),
				graph("Answers that were errors, %", atEdge("4xxErrorRate", "Average"), atEdge("5xxErrorRate", "Average")),
			},
			{
				graph("Requests that reached a function", requests...),
				graph("Time to answer, 99th percentile", times...),
				graph("DynamoDB units",
					s.live.MetricConsumedReadCapacityUnits(labelled("live reads")),
					s.live.MetricConsumedWriteCapacityUnits(labelled("live writes")),
					s.scratch.MetricConsumedReadCapacityUnits(labelled("scratch reads")),
					s.scratch.MetricConsumedWriteCapacityUnits(labelled("scratch writes")),
					s.registry.MetricConsumedReadCapacityUnits(labelled("registry reads")),
					s.registry.MetricConsumedWriteCapacityUnits(labelled("registry writes"))),
			},
		},
	})
}

func graph(title string, metrics ...awscloudwatch.IMetric) awscloudwatch.IWidget {
	return awscloudwatch.NewGraphWidget(&awscloudwatch.GraphWidgetProps{Title: &title, Left: &metrics, Width: number(8)})
}
