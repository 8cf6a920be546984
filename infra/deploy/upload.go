package deploy

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/opence-serverless/master/infra/assets"
)

// bootstrapVersion is the parameter that cdk bootstrap leaves in a region.
const bootstrapVersion = "/cdk-bootstrap/" + assets.BootstrapQualifier + "/version"

func (d *Deployment) isBootstrapped(ctx context.Context, region string) (bool, error) {
	client := ssm.NewFromConfig(d.AWS, func(o *ssm.Options) { o.Region = region })
	_, err := client.GetParameter(ctx, &ssm.GetParameterInput{Name: new(bootstrapVersion)})
	if _, absent := errors.AsType[*types.ParameterNotFound](err); absent {
		return false, nil
	}
	return err == nil, err
}

// bootstrap makes the CDK's bucket, image repository and roles where they are missing.
// It leaves alone those that exist, which other apps may share.
func (d *Deployment) bootstrap(ctx context.Context) error {
	for _, region := range d.File.Regions() {
		done, err := d.isBootstrapped(ctx, region)
		if err != nil {
			return err
		}
		if done {
			continue
		}
		d.printStep("Preparing %s for the CDK, which is done once", region)
		if err := d.Tools.CDK(ctx, "bootstrap", "aws://"+d.account+"/"+region); err != nil {
			return fmt.Errorf("cdk bootstrap failed, as it says above; it is safe to run this again: %w", err)
		}
	}
	return nil
}

// pushImage uploads the prober's image, which the template names by digest. The CDK itself would need Docker.
func (d *Deployment) pushImage(ctx context.Context) error {
	image, err := d.Tools.ProberImage()
	if err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	out, err := ecr.NewFromConfig(d.AWS).GetAuthorizationToken(ctx, nil)
	if err != nil {
		return err
	}
	if len(out.AuthorizationData) == 0 {
		return errors.New("ECR gave no token")
	}
	access := out.AuthorizationData[0]
	registry, err := url.Parse(aws.ToString(access.ProxyEndpoint))
	if err != nil {
		return err
	}
	// The repository deletes old images that have no tag, and "cdk gc" those whose tag is in no template.
	tag, err := name.NewTag(registry.Host + "/" + assets.Repository(d.account, d.File.Region) + ":" + digest.Hex)
	if err != nil {
		return err
	}
	token := authn.FromConfig(authn.AuthConfig{Auth: aws.ToString(access.AuthorizationToken)})
	return remote.Write(tag, image, remote.WithContext(ctx), remote.WithAuth(token)) // which skips an image that is there
}
