// Lambda is the history function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/history"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.History, history.New) }
