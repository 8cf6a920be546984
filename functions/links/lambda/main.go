// Lambda is the links function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/links"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Links, links.New) }
