package ssm

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
)

// OffBy is who turned a distribution off.
type OffBy string

// The values of OffBy.
const (
	OffByHand    OffBy = "hand"    // it stays off until turn-on is run
	OffByCeiling OffBy = "ceiling" // it stays off until midnight UTC, or until turn-on is run
)

// SwitchState says whether the master's distribution should be on. The zero value is on.
type SwitchState struct {
	OffBy OffBy `json:"off_by,omitempty"`
	// Since is when it was last turned off or on. The ceiling counts nothing from before it.
	Since time.Time `json:"since,omitzero"`
	// Spent is the estimate, in dollars, at which the ceiling turned it off.
	Spent float64 `json:"spent,omitempty"`
	// Announced is set once the operator knows that it is off.
	Announced bool `json:"announced,omitempty"`
	// Warned is when the operator was last told that half of the cap was spent.
	Warned time.Time `json:"warned,omitzero"`
}

// Off reports whether the distribution should be off.
func (s SwitchState) Off() bool { return s.OffBy != "" }

// LoadSwitch reads the switch. A master that has none is on.
func LoadSwitch(ctx context.Context, vault config.Vault) (s SwitchState, err error) {
	stored, err := vault.Get(ctx, Enabled)
	if err != nil || stored == "" {
		return s, err
	}
	_, details, _ := strings.Cut(stored, ",")
	if err := json.Unmarshal([]byte(details), &s); err != nil {
		return s, fmt.Errorf("the parameter %s is damaged, and turn-on or turn-off replaces it: %w", Enabled, err)
	}
	return s, nil
}

// Save stores the switch as "true" or "false", which is all that CloudFormation reads, a comma, and JSON.
func (s SwitchState) Save(ctx context.Context, vault config.Vault) error {
	details, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return vault.Put(ctx, Enabled, fmt.Sprintf("%t,%s", !s.Off(), details))
}

// EnsureSwitch stores a switch that is on, if there is none. The stack can't be deployed without one.
func EnsureSwitch(ctx context.Context, vault config.Vault) error {
	stored, err := vault.Get(ctx, Enabled)
	if err != nil || stored != "" {
		return err
	}
	return SwitchState{}.Save(ctx, vault)
}

// Explain says why the distribution is off, and how to turn it on.
func (s SwitchState) Explain(stack Stack, region string) string {
	when := protocol.FormatTime(s.Since.Unix())
	command := fmt.Sprintf("To turn it on now:\n\n    AWS_REGION=%s opence-master --stack %s turn-on\n", region, stack)
	if s.OffBy == OffByHand {
		return fmt.Sprintf("The master %q was turned off by hand at %s. It answers nobody, and a deployment leaves it off. %s",
			stack, when, command)
	}
	return fmt.Sprintf("The master %q was turned off at %s, because it had spent about $%.2f that day and so reached "+
		"its daily_cap. It answers nobody, and nothing is lost. It comes back by itself after midnight UTC, and a "+
		"deployment leaves it off until then. %s", stack, when, s.Spent, command)
}
