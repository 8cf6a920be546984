// Lambda is the me function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/me"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Me, me.New) }
