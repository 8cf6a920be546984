// Lambda is the keys function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/keys"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Keys, keys.New) }
