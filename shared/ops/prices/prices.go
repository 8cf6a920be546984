// Package prices holds AWS's list prices in us-east-1 in late 2026, in dollars. They are second-hand:
// check them against AWS's. The ceiling and the cost model both use them.
package prices

// The prices of what is billed by use.
const (
	Invocation     = 0.20 / 1e6
	GigabyteSecond = 0.0000133334
	WriteUnit      = 0.625 / 1e6
	ReadUnit       = 0.125 / 1e6
	EdgeRequest    = 1.00 / 1e6
	ByteSent       = 0.085 / 1e9
	ByteUploaded   = 0.02 / 1e9 // from the edge to a function
	ByteLogged     = 0.50 / 1e9
	MetricRequest  = 0.01 / 1000
)

// HoursAMonth is the length of the month by which AWS quotes prices.
const HoursAMonth = 730

// The prices of what is billed by time, for a month.
const (
	ProvisionedWriteUnit = 0.00065 * HoursAMonth
	ProvisionedReadUnit  = 0.00013 * HoursAMonth
	AlarmMetric          = 0.10
	SpotTask             = 2.30
	PublicIPv4           = 3.65
	WAF                  = 6.00
)

// Usage is what callers can make a master use.
type Usage struct {
	EdgeRequests, BytesSent, BytesUploaded float64
	Invocations, GigabyteSeconds           float64
	ReadUnits, WriteUnits                  float64 // on demand
}

// Dollars returns the price of u, with no free tier.
func (u Usage) Dollars() float64 {
	return u.EdgeRequests*EdgeRequest + u.BytesSent*ByteSent + u.BytesUploaded*ByteUploaded +
		u.Invocations*Invocation + u.GigabyteSeconds*GigabyteSecond + u.ReadUnits*ReadUnit + u.WriteUnits*WriteUnit
}

// DefaultDailyCap is the day's spend at which a master is turned off, unless its settings give another.
const DefaultDailyCap = 10
