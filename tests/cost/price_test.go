package cost

import (
	"cmp"
	"slices"

	"github.com/opence-serverless/master/functions/ceiling"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/prices"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

// hour is what a master used in an hour.
type hour struct {
	setup
	settings *config.Settings
	meters   map[string]meter
	capacity units // the most that auto scaling asked for
	logBytes float64
}

type line struct {
	item    string
	dollars float64
}

type bill []line

func (b bill) total() (sum float64) {
	for _, l := range b {
		sum += l.dollars
	}
	return sum
}

// ceilingRequests returns how many metrics the ceiling reads in a run.
func (h hour) ceilingRequests() float64 {
	functions, tables := len(slices.DeleteFunc(routes.All(), func(f routes.Function) bool { return len(f.Paths) == 0 })), 2
	if h.onDemand {
		tables++
	}
	return float64(ceiling.MetricRequests(functions, tables))
}

// usage returns the hour's use of all that is billed by use.
func (h hour) usage() prices.Usage { return h.usageOf(append(routes.All(), routes.Ceiling)...) }

// usageOf is usage, with the invocations and time of only the given functions.
func (h hour) usageOf(functions ...routes.Function) (u prices.Usage) {
	for _, m := range h.meters {
		u.EdgeRequests += m.edgeRequests
		u.BytesSent += m.bytesSent
		u.BytesUploaded += m.bytesUploaded
		paid := h.paidUnits(m)
		u.ReadUnits += paid.reads
		u.WriteUnits += paid.writes
	}
	for _, row := range functions {
		m, memory := h.meters[row.Name], row.MemoryMB
		if len(row.Paths) == 0 {
			memory = row.Schedule.MemoryMB
		}
		if row.Name == routes.Ceiling.Name { // it calls only AWS, so it is counted and not run
			const parameters, slower = 2, 10 // CloudWatch and SSM are taken to be that much slower than DynamoDB
			m.invocations = 1 / row.Schedule.Every.Hours()
			m.calls = m.invocations * (h.ceilingRequests() + parameters) * slower
		}
		milliseconds := m.invocations**baseMS + m.calls**callMS + m.bytes/1000**kilobyteMS
		u.Invocations += m.invocations
		u.GigabyteSeconds += (milliseconds/1000 + m.waited.Seconds()) * float64(cmp.Or(memory, 256)) / 1024
	}
	return u
}

// paidUnits returns those of a meter's units that are billed on demand.
func (h hour) paidUnits(m meter) units {
	if h.onDemand {
		m.others.add(m.live)
	}
	return m.others
}

// alarmMetrics returns how many metrics the stack's alarms watch.
func (h hour) alarmMetrics() (metrics float64) {
	metrics = 5 // errors, upkeep's runs, and three of throttles
	if !h.onDemand {
		metrics += 8 // auto scaling's
	}
	for _, row := range routes.All() {
		if row.ScheduledOnAWS(h.settings) {
			metrics += float64(len(row.Alarms))
		}
	}
	return metrics
}

// bill returns a month of such hours, with the free tiers "all", "cloudfront" or "none".
func (h hour) bill(freeTiers string) bill {
	// billed returns a month's amount, less what the named free tier gives.
	billed := func(amount float64, tier string, free float64) float64 {
		if freeTiers != "all" && freeTiers != tier {
			return amount
		}
		return max(0, amount-free)
	}
	const month = prices.HoursAMonth
	u := h.usage()
	onDemand := func(names ...string) (dollars float64) {
		for _, name := range names {
			paid := h.paidUnits(h.meters[name])
			dollars += prices.Usage{ReadUnits: paid.reads, WriteUnits: paid.writes}.Dollars() * month
		}
		return dollars
	}
	publishes, lists := onDemand(routes.Publish.Name), onDemand(routes.List.Name, routes.Netlist.Name)
	probing := onDemand("prober", routes.Probes.Name, routes.Standby.Name)
	allOnDemand := prices.Usage{ReadUnits: u.ReadUnits, WriteUnits: u.WriteUnits}.Dollars() * month
	var provisioned, fargate float64
	if !h.onDemand {
		provisioned = billed(h.capacity.writes, "dynamodb", dynamo.FreeUnits)*prices.ProvisionedWriteUnit +
			billed(h.capacity.reads, "dynamodb", dynamo.FreeUnits)*prices.ProvisionedReadUnit
	}
	if h.prober == task {
		fargate = prices.SpotTask + prices.PublicIPv4
	}
	metricRequests := h.ceilingRequests() * month / routes.Ceiling.Schedule.Every.Hours()
	return bill{
		{"DynamoDB: provisioned", provisioned},
		{"DynamoDB: publishes", publishes},
		{"DynamoDB: lists", lists},
		{"DynamoDB: probing", probing},
		{"DynamoDB: history and jobs", allOnDemand - publishes - lists - probing},
		{"Lambda: invocations", billed(u.Invocations*month, "lambda", 1e6) * prices.Invocation},
		{"Lambda: time", billed(u.GigabyteSeconds*month, "lambda", 400_000) * prices.GigabyteSecond},
		{"CloudFront: requests", billed(u.EdgeRequests*month, "cloudfront", 10e6) * prices.EdgeRequest},
		{"CloudFront: data", billed(u.BytesSent*month, "cloudfront", 1e12) * prices.ByteSent},
		{"CloudFront: uploads", u.BytesUploaded * month * prices.ByteUploaded},
		{"Fargate and its address", fargate},
		{"Alarms", billed(h.alarmMetrics(), "cloudwatch", 10) * prices.AlarmMetric},
		{"The ceiling's metrics", billed(metricRequests, "cloudwatch", 1e6) * prices.MetricRequest},
		{"Logs", billed(h.logBytes*month, "cloudwatch", 5e9) * prices.ByteLogged},
	}
}
