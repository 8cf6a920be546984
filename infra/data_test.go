package infra

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/store"
)

func TestOnlyTheLiveTableIsProvisionedAndItScalesUpFromTheFreeUnits(t *testing.T) {
	type billing struct{ BillingMode, ProvisionedThroughput expression }
	forEachDeployment(t, func(t *testing.T, d deployment) {
		tables := all[billing](d.service, "DynamoDB::Table")
		for id, r := range tables {
			want := billing{BillingMode: "PAY_PER_REQUEST"}
			if d.file.Provisioned && id == tableIDs[store.Live] {
				want = billing{ProvisionedThroughput: `{"ReadCapacityUnits":25,"WriteCapacityUnits":25}`}
			}
			if r.Properties != want || len(tables) != 2 {
				t.Errorf("%s, of %d tables, is %+v", id, len(tables), r.Properties)
			}
		}
		for id, f := range all[lambdaFunction](d.service, "Lambda::Function") {
			variables := f.Properties.Environment.Variables
			if string(variables["MASTER_PROVISIONED"]) != strconv.FormatBool(d.file.Provisioned) ||
				!strings.HasPrefix(variables["MASTER_SCRATCH_TABLE"].target(), "Scratch") {
				t.Errorf("%s has %v", id, variables)
			}
		}
	})

	targets := all[struct {
		ScalableDimension        string
		MinCapacity, MaxCapacity int
	}](standard.service, "ApplicationAutoScaling::ScalableTarget")
	var got []string
	for _, policy := range all[struct {
		ScalingTargetID                          expression
		TargetTrackingScalingPolicyConfiguration struct{ TargetValue int }
	}](standard.service, "ApplicationAutoScaling::ScalingPolicy") {
		p := policy.Properties
		got = append(got, fmt.Sprint(targets[p.ScalingTargetID.target()].Properties, p.TargetTrackingScalingPolicyConfiguration))
	}
	slices.Sort(got)
	want := []string{"{dynamodb:table:ReadCapacityUnits 25 2000} {40}", "{dynamodb:table:WriteCapacityUnits 25 1000} {70}"}
	if !slices.Equal(got, want) || count(custom.service, "ApplicationAutoScaling::ScalableTarget") > 0 {
		t.Errorf("it scales as %q", got)
	}
}
