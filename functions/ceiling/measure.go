package ceiling

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/opence-serverless/master/shared/distribution"
	"github.com/opence-serverless/master/shared/ops/prices"
)

// edgeRegion is where CloudFront keeps its metrics, wherever the master is.
const edgeRegion = "us-east-1"

// MetricRequests returns how many requests one run makes to CloudWatch.
func MetricRequests(functions, tables int) int { return 3 + functions + 2*tables }

// measure returns what the master used between two times, by AWS's own metrics. With an
// error it still returns the part that it could read.
//
// It calls GetMetricStatistics, since a million such calls a month are free, and no call of GetMetricData is.
func measure(
	ctx context.Context, account aws.Config, r distribution.Resources, from, to time.Time,
) (u prices.Usage, _ error) {
	var errs []error
	client := cloudwatch.NewFromConfig(account)
	total := func(region, namespace, name string, dimensions ...types.Dimension) (sum, samples float64) {
		out, err := client.GetMetricStatistics(ctx, &cloudwatch.GetMetricStatisticsInput{
			Namespace: &namespace, MetricName: &name, Dimensions: dimensions,
			// The end is exclusive, and must be later than the start.
			StartTime: &from, EndTime: new(to.Add(time.Minute)), Period: new(int32(3600)),
			Statistics: []types.Statistic{types.StatisticSum, types.StatisticSampleCount},
		}, func(o *cloudwatch.Options) { o.Region = region })
		if err != nil {
			errs = append(errs, fmt.Errorf("reading %s of %s in %s: %w", name, namespace, region, err))
			return 0, 0
		}
		for _, point := range out.Datapoints {
			sum += aws.ToFloat64(point.Sum)
			samples += aws.ToFloat64(point.SampleCount)
		}
		return sum, samples
	}

	edge := []types.Dimension{dimension("DistributionId", r.Distribution), dimension("Region", "Global")}
	u.EdgeRequests, _ = total(edgeRegion, "AWS/CloudFront", "Requests", edge...)
	u.BytesSent, _ = total(edgeRegion, "AWS/CloudFront", "BytesDownloaded", edge...)
	u.BytesUploaded, _ = total(edgeRegion, "AWS/CloudFront", "BytesUploaded", edge...)
	for _, f := range r.Functions {
		milliseconds, invocations := total(account.Region, "AWS/Lambda", "Duration", dimension("FunctionName", f.Name))
		u.Invocations += invocations
		u.GigabyteSeconds += milliseconds / 1000 * float64(f.MemoryMB) / 1024
	}
	for _, table := range r.Tables {
		reads, _ := total(account.Region, "AWS/DynamoDB", "ConsumedReadCapacityUnits", dimension("TableName", table))
		writes, _ := total(account.Region, "AWS/DynamoDB", "ConsumedWriteCapacityUnits", dimension("TableName", table))
		u.ReadUnits += reads
		u.WriteUnits += writes
	}
	// If CloudFront's count is late or unreadable, each invocation still stands for a request.
	u.EdgeRequests = max(u.EdgeRequests, u.Invocations)
	return u, errors.Join(errs...)
}

func dimension(name, value string) types.Dimension {
	return types.Dimension{Name: &name, Value: &value}
}
