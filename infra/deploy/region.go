package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/safefile"
)

// SettleRegion points the deployment at the master's region. If the settings file names none, it chooses
// one and writes it there: otherwise, a change of AWS profile would deploy a second master.
func (d *Deployment) SettleRegion(ctx context.Context) error {
	if !d.File.RegionGiven {
		region, err := d.chooseRegion(ctx)
		if err != nil {
			return err
		}
		if err := d.writeRegion(region); err != nil {
			return fmt.Errorf("set region = %q under [stack] in %s, because that failed here: %w", region, d.SettingsFile, err)
		}
		d.printLine("Wrote region = %q to %s.", region, d.SettingsFile)
	}
	d.AWS.Region = d.File.Region
	return nil
}

// chooseRegion returns the profile's region, unless the master is already in us-east-1,
// where the first release put a master whose file had no region.
func (d *Deployment) chooseRegion(ctx context.Context) (string, error) {
	profile := d.AWS.Region
	d.AWS.Region = cmp.Or(profile, settings.GlobalRegion)
	if err := d.identify(ctx); err != nil { // so that a refusal below is about the region
		return "", err
	}
	client := awsssm.NewFromConfig(d.AWS, func(o *awsssm.Options) { o.Region = settings.GlobalRegion })
	key, err := ssm.New(client, d.File.Name).Get(ctx, config.PublicKey)
	if err != nil && !isDenied(err) {
		return "", fmt.Errorf("can't tell whether the master is in %s: set stack.region (%w)", settings.GlobalRegion, err)
	}
	if key != "" {
		return settings.GlobalRegion, nil
	}
	return d.AWS.Region, nil
}

// writeRegion puts the region in the settings file, which keeps its mode. If that is a link, its target changes.
func (d *Deployment) writeRegion(region string) error {
	path, err := filepath.EvalSymlinks(d.SettingsFile)
	if err != nil {
		return err
	}
	info, statErr := os.Stat(path)
	text, readErr := os.ReadFile(path)
	if err := cmp.Or(statErr, readErr); err != nil {
		return err
	}
	draft := settings.Draft(text).With("stack", "region", region)
	parsed, err := settings.Parse(string(draft))
	if err != nil {
		return err
	}
	d.File = parsed
	return safefile.Replace(path, func(file *os.File) error {
		_, err := file.WriteString(string(draft))
		return errors.Join(err, file.Chmod(info.Mode()))
	})
}
