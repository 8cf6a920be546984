// Lambda is the standby function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/standby"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Standby, standby.New) }
