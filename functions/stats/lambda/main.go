// Lambda is the stats function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/stats"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Stats, stats.New) }
