// Package distribution turns a deployed master's CloudFront distribution off and on.
//
// Whether it should be on is kept in an SSM parameter, which CloudFormation reads at
// each deployment. So a deployment leaves the distribution as it was.
package distribution

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
)

// Switch is the switch of one master's distribution.
type Switch struct {
	Vault      config.Vault
	CloudFront *cloudfront.Client
	Resources
}

// Open returns the switch of the master whose vault is given.
func Open(ctx context.Context, vault config.Vault, account aws.Config) (*Switch, error) {
	stored, err := vault.Get(ctx, ssm.Resources)
	if err != nil {
		return nil, err
	}
	if stored == "" {
		return nil, errors.New("the stack was deployed by an older version, which can't be turned off this way: " +
			"run make deploy, or disable the distribution in CloudFront's console")
	}
	s := &Switch{Vault: vault, CloudFront: cloudfront.NewFromConfig(account)}
	if err := json.Unmarshal([]byte(stored), &s.Resources); err != nil {
		return nil, fmt.Errorf("the parameter %s is damaged: %w", ssm.Resources, err)
	}
	return s, nil
}

// TurnOff turns the distribution off until TurnOn is called. It can be repeated after an error.
func (s *Switch) TurnOff(ctx context.Context, now time.Time) error {
	// Stopping the bill comes first, so the distribution goes off even if the state can't be stored.
	saveErr := ssm.SwitchState{OffBy: ssm.OffByHand, Since: now, Announced: true}.Save(ctx, s.Vault)
	_, err := s.SetEnabled(ctx, false)
	return errors.Join(saveErr, err)
}

// TurnOn turns the distribution on, and has the ceiling count from now. It can be repeated after an error.
func (s *Switch) TurnOn(ctx context.Context, now time.Time) error {
	if s.Stopped {
		return errors.New("the master's settings have stopped = true: change that, and run make deploy")
	}
	// A damaged state is replaced, since this is how the operator repairs one.
	if state, err := ssm.LoadSwitch(ctx, s.Vault); err != nil || state.Off() {
		if err := (ssm.SwitchState{Since: now}).Save(ctx, s.Vault); err != nil {
			return err
		}
	}
	_, err := s.SetEnabled(ctx, true)
	return err
}

// SetEnabled changes the distribution alone, and reports whether it was the other way.
func (s *Switch) SetEnabled(ctx context.Context, enabled bool) (changed bool, err error) {
	current, err := s.CloudFront.GetDistributionConfig(ctx, &cloudfront.GetDistributionConfigInput{Id: &s.Distribution})
	if err != nil {
		return false, fmt.Errorf("reading the distribution %s: %w", s.Distribution, err)
	}
	if aws.ToBool(current.DistributionConfig.Enabled) == enabled {
		return false, nil
	}
	current.DistributionConfig.Enabled = &enabled
	_, err = s.CloudFront.UpdateDistribution(ctx, &cloudfront.UpdateDistributionInput{
		Id: &s.Distribution, IfMatch: current.ETag, DistributionConfig: current.DistributionConfig,
	})
	if err != nil {
		return false, fmt.Errorf("changing the distribution %s: %w", s.Distribution, err)
	}
	return true, nil
}

// Resources is what the stack tells the ceiling and the command line about itself.
type Resources struct {
	Distribution string  `json:"distribution"`
	Topic        string  `json:"topic"` // of the alarms
	DailyCap     float64 `json:"daily_cap"`
	Stopped      bool    `json:"stopped"` // by the settings, which only a deployment changes
	// Functions are those that answer requests.
	Functions []Function `json:"functions"`
	// Tables are those that are billed on demand.
	Tables []string `json:"tables"`
}

// Function is a Lambda function.
type Function struct {
	Name     string `json:"name"`
	MemoryMB int    `json:"mb"`
}
