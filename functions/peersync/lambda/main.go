// Lambda is the peersync function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/peersync"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.PeerSync, peersync.New) }
