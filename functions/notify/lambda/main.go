// Lambda is the notify function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/notify"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Notify, notify.New) }
