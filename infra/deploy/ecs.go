package deploy

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

// prepareECS makes ECS's service-linked role. ECS makes it with an
// account's first cluster, but often too late for that deployment. It can't be in
// a template, which would fail in any account that has it.
func (d *Deployment) prepareECS(ctx context.Context) {
	role := &iam.CreateServiceLinkedRoleInput{AWSServiceName: new("ecs.amazonaws.com")}
	_, err := iam.NewFromConfig(d.AWS).CreateServiceLinkedRole(ctx, role)
	if _, exists := errors.AsType[*types.InvalidInputException](err); err != nil && !exists {
		d.printLine("warning: ECS's service-linked role can't be made, so the prober may need a second deployment: %v", err)
	}
}
