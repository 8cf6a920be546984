// Lambda is the probes function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/probes"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Probes, probes.New) }
