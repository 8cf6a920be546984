// Lambda is the netlist function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/netlist"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Netlist, netlist.New) }
