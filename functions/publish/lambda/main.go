// Lambda is the publish function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Publish, publish.New) }
