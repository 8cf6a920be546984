// Lambda is the upkeep function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Upkeep, upkeep.New) }
