package pages

import (
	"fmt"
	"html/template"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/opence-serverless/master/shared/protocol"
)

// formats are the functions that these pages' templates have beyond package html's.
var formats = template.FuncMap{
	"decimal":    decimal,
	"hours":      hours,
	"percent":    percent,
	"serverName": protocol.ServerTitle,
	"typeOnMap":  typeOnMap,
	"utc":        utc,
}

func utc(unix int64) time.Time { return time.Unix(unix, 0).UTC() }

func decimal(value float64) string { return humanize.FormatFloat("#,###.#", value) }

// hours leaves out the tenths where they no longer matter.
func hours(value float64) string {
	if value >= 1000 {
		return humanize.Commaf(math.Round(value))
	}
	return decimal(value)
}

// percent writes a part of 1. It rounds down, so that only a server that was never down has 100%.
func percent(part float64) string {
	const tolerance = 1e-9 // or 0.29 would be 28.9%
	return fmt.Sprintf("%g%%", math.Floor(part*1000+tolerance)/10)
}
