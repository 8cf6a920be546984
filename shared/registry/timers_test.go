package registry_test

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/registry"
)

func TestALengthIsReadAsPeopleTypeItAndNeverGuessed(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"": 0, "7d": 7 * day, " 7 Days ": 7 * day, "1 week": 7 * day,
		"12H": 12 * time.Hour, "30m": 30 * time.Minute, "365d": 365 * day,
	} {
		if got, err := registry.ParseLength(text); got != want || err != nil {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"7", "0d", "-1d", "1.5d", "1 month", "1mo", "366d", "9999999w", "forever", "1d12h"} {
		if got, err := registry.ParseLength(text); err == nil {
			t.Errorf("%q gave %s", text, got)
		}
	}
}
