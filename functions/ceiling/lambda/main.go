// Lambda is the ceiling function's binary for AWS Lambda.
package main

import (
	"os"

	"github.com/opence-serverless/master/functions/ceiling"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() {
	lambda.Start(routes.Ceiling, func(m *master.Master) master.Function {
		job := &ceiling.Job{
			Stack: ssm.Stack(os.Getenv(lambda.StackVariable)), Vault: m.Vault, AWS: lambda.AWSConfig(), Now: m.Now,
		}
		return master.Function{Job: job.Run}
	})
}
