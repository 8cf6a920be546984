package deploy

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/config/ssm"
)

func (d *Deployment) ensureOriginSecret(ctx context.Context) error {
	secrets, err := d.vault().Get(ctx, ssm.OriginSecret)
	if err != nil || secrets != "" {
		return err
	}
	return d.vault().Put(ctx, ssm.OriginSecret, rand.Text())
}

// RotateOriginSecret replaces the secret that CloudFront sends, in two
// deployments. During the first the functions accept both values, so that no
// request is refused while the edge changes over. Run again after a failure, it
// goes on from where it was.
func (d *Deployment) RotateOriginSecret(ctx context.Context) error {
	if err := d.check(ctx); err != nil {
		return err
	}
	vault := d.vault()
	secrets, err := vault.Get(ctx, ssm.OriginSecret)
	if err != nil {
		return err
	}
	if secrets == "" {
		return fmt.Errorf("the master %q has no origin secret to rotate: run make deploy", d.File.Name)
	}
	if !strings.Contains(secrets, ",") {
		secrets = rand.Text() + "," + secrets
	}
	newest, _, _ := strings.Cut(secrets, ",")
	for _, accepted := range []string{secrets, newest} {
		if err := vault.Put(ctx, ssm.OriginSecret, accepted); err != nil {
			return err
		}
		if err := d.deployStacks(ctx); err != nil {
			return err
		}
	}
	d.printLine("The old origin secret is no longer accepted.")
	return nil
}
