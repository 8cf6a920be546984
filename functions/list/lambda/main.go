// Lambda is the list function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.List, list.New) }
